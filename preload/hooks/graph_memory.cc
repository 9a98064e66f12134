#include "preload/hooks/graph_memory.h"

#include <atomic>

#include "preload/driver_queries.h"
#include "preload/stocktaking.h"

namespace vramtrace::preload {
namespace {

constinit std::atomic<bool> is_expected = false;

}  // namespace

void ExpectGraphMemory() noexcept { is_expected = true; }
bool MayHaveGraphMemory() noexcept { return is_expected; }

void RecordGraphMemory(const define::Origin& origin) noexcept {
  const std::optional<uint64_t> reserved = driver::GraphBytes(origin.device);
  if (!reserved) return;
  bool has_changed = false;
  RecordIfStarted([&](Recording& recording) {
    has_changed = recording.Restate(
        origin, {proto::RESERVED, static_cast<uint64_t>(origin.device), *reserved});
  });
  if (has_changed) TakeStockIfDue(origin.device);
}

CUresult OnTrimGraphs(const Call& call, PFN_cuDeviceGraphMemTrim_v11040 real, CUdevice device) {
  const CUresult result = real(device);
  RecordGraphMemory(OriginOf(call, proto::ON_DEVICE, device));
  return result;
}

}  // namespace vramtrace::preload
