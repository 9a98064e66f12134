#include "tools/analysis/device_usage.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "tools/diagnose/causes.h"
#include "tools/analysis/rank_env.h"
#include "tools/allocators/frameworks.h"

namespace vramtrace {
namespace {

// NVML's figures for the processes never quite add up to the device's. No context is this small.
constexpr uint64_t kNvmlSlack = 128 * kMiB;

}  // namespace

void OccupancyTracker::ObserveClosely(const Event& event, const Ledger& ledger) {
  const auto pid = static_cast<uint32_t>(event.address);
  if (event.kind == proto::NEIGHBOUR_USE) {
    open_.listed.push_back({.pid = pid,
                            .program = std::string(catalog_.ProgramOfNeighbour(pid)),
                            .bytes = event.size});
  } else if (event.kind == proto::OWN_USE) {
    open_.own = event.size;
    open_.own_pid = pid;
  } else if (event.kind == proto::DEVICE_FREE) {
    Close(event, ledger);
  } else if (event.kind == proto::LIMIT && event.in_pool()) {
    NoteSizing(event, ledger);
  }
}

void OccupancyTracker::Close(const Event& event, const Ledger& ledger) {
  Occupancy& sample = latest_[event.device].emplace(std::exchange(open_, {}));
  sample.at = Moment::Of(event);
  sample.free = event.size;
  sample.figures = ledger.figures(event.device);
  std::ranges::stable_sort(sample.listed, std::greater(), &Neighbour::bytes);
  const proto::Device* device = catalog_.FindDevice(event.device);
  if (device == nullptr || !sample.own) return;

  const uint64_t used = Excess(device->total_bytes(), sample.free);
  for (const Neighbour& neighbour : sample.listed) sample.others += neighbour.bytes;
  // Managed memory may lie on the device without counting as any process's.
  const uint64_t rest = Excess(used, sample.others + *sample.own + sample.figures.managed);
  if (rest > (sample.own_pid != 0 ? kNvmlSlack : LargestContext(device->total_bytes()))) {
    sample.unlisted = rest;
  }
  const uint64_t recorded = sample.figures.outside_pools() + sample.figures.reserved;
  sample.others = std::min(sample.others + sample.unlisted, Excess(used, recorded));
}

// The limit comes just after the pool's first region, and a sample just before the limit.
void OccupancyTracker::NoteSizing(const Event& limit, const Ledger& ledger) {
  const std::optional<Occupancy>& sample = latest_[limit.device];
  const proto::Device* device = catalog_.FindDevice(limit.device);
  sizings_.erase(limit.book);
  if (!sample || device == nullptr) return;
  const Figures pool = ledger.Alone(limit.book, limit.device);
  const uint64_t available = sample->free + pool.reserved;
  const proto::Framework framework = catalog_.books().pool(limit.book).framework;
  const bool set_limit = framework == proto::TENSORFLOW &&
                         IsTensorFlowsOwnLimit(limit.size, available, device->compute_major());
  // Refused the whole of its limit, it takes what it can get.
  const bool settled_for_less = (framework == proto::JAX || framework == proto::TENSORFLOW) &&
                                available < limit.size && pool.reserved > sample->free;
  if (set_limit || settled_for_less) {
    sizings_[limit.book] = {*sample, pool.outside_pools(), set_limit && !settled_for_less};
  }
}

std::optional<Sizing> OccupancyTracker::SizingOf(BookId pool) const {
  const auto sizing = sizings_.find(pool);
  return sizing == sizings_.end() ? std::nullopt : std::optional(sizing->second);
}

void RecogniseRanks(std::span<Diagnosis> processes) {
  absl::flat_hash_map<std::pair<std::string_view, uint32_t>, const Diagnosis*> by_listed_pid;
  for (const Diagnosis& each : processes) {
    if (each.listed_pid != 0) by_listed_pid[{each.process.host(), each.listed_pid}] = &each;
  }
  for (Diagnosis& diagnosis : processes) {
    const auto recognise = [&](Occupancy& sample) {
      for (Neighbour& neighbour : sample.listed) {
        const auto found = by_listed_pid.find(
            std::pair<std::string_view, uint32_t>(diagnosis.process.host(), neighbour.pid));
        if (found == by_listed_pid.end()) continue;
        const Diagnosis& other = *found->second;
        if (!AreOneJob(diagnosis.process, other.process)) continue;
        neighbour = {other.process.pid(), other.process.program(), neighbour.bytes, true,
                     other.rank};
      }
    };
    if (!diagnosis.failure) continue;
    Evidence& evidence = diagnosis.failure->evidence;
    recognise(evidence.occupancy);
    if (evidence.sizing) recognise(evidence.sizing->occupancy);
  }
}

}  // namespace vramtrace
