#include "tools/analysis/device_usage.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "tools/allocators/frameworks.h"

namespace vramtrace {
namespace {

// NVML's figures for the processes never quite add up to the device's. No context is this small.
constexpr uint64_t kNvmlSlack = 128 * kMiB;

}  // namespace

void DeviceUsageTracker::ObserveClosely(const Event& event, const Ledger& ledger) {
  const auto pid = static_cast<uint32_t>(event.address);
  if (event.kind == proto::NEIGHBOUR_USE) {
    open_.listed.push_back({.pid = pid,
                            .program = std::string(catalog_.ProgramOfOtherProcess(pid)),
                            .bytes = event.size});
  } else if (event.kind == proto::OWN_USE) {
    open_.own = event.size;
    open_.own_pid = pid;
  } else if (event.kind == proto::DEVICE_FREE) {
    Close(event, ledger);
  } else if (event.kind == proto::LIMIT && event.in_pool()) {
    NotePoolInit(event, ledger);
  }
}

void DeviceUsageTracker::Close(const Event& event, const Ledger& ledger) {
  DeviceUsage& sample = latest_[event.device].emplace(std::exchange(open_, {}));
  sample.at = EventTime::Of(event);
  sample.free = event.size;
  sample.stats = ledger.stats(event.device);
  std::ranges::stable_sort(sample.listed, std::greater(), &OtherProcess::bytes);
  const proto::Device* device = catalog_.FindDevice(event.device);
  if (device == nullptr || !sample.own) return;

  const uint64_t used = SaturatingSub(device->total_bytes(), sample.free);
  for (const OtherProcess& other_process : sample.listed) sample.others += other_process.bytes;
  // Managed memory may lie on the device without counting as any process's.
  const uint64_t rest = SaturatingSub(used, sample.others + *sample.own + sample.stats.managed);
  if (rest > (sample.own_pid != 0 ? kNvmlSlack : LargestContext(device->total_bytes()))) {
    sample.unlisted = rest;
  }
  const uint64_t recorded = sample.stats.outside_pools() + sample.stats.reserved;
  sample.others = std::min(sample.others + sample.unlisted, SaturatingSub(used, recorded));
}

// The limit comes just after the pool's first region, and a sample just before the limit.
void DeviceUsageTracker::NotePoolInit(const Event& limit, const Ledger& ledger) {
  const std::optional<DeviceUsage>& sample = latest_[limit.device];
  const proto::Device* device = catalog_.FindDevice(limit.device);
  pool_inits_.erase(limit.pool_index);
  if (!sample || device == nullptr) return;
  const MemoryStats pool = ledger.Alone(limit.pool_index, limit.device);
  const uint64_t available = sample->free + pool.reserved;
  const proto::Framework framework = catalog_.pool_table().pool(limit.pool_index).framework;
  const bool set_limit = framework == proto::TENSORFLOW &&
                         IsTensorFlowsOwnLimit(limit.size, available, device->compute_major());
  // Refused the whole of its limit, it takes what it can get.
  const bool settled_for_less = (framework == proto::JAX || framework == proto::TENSORFLOW) &&
                                available < limit.size && pool.reserved > sample->free;
  if (set_limit || settled_for_less) {
    pool_inits_[limit.pool_index] = {*sample, pool.outside_pools(), set_limit && !settled_for_less};
  }
}

std::optional<PoolInitState> DeviceUsageTracker::InitStateOf(PoolIndex pool) const {
  const auto pool_init = pool_inits_.find(pool);
  return pool_init == pool_inits_.end() ? std::nullopt : std::optional(pool_init->second);
}

}  // namespace vramtrace
