#include "preload/hooks/graph_memory.h"

#include <atomic>

#include "preload/core/driver_queries.h"
#include "preload/core/services.h"
#include "preload/stacks/capture.h"

namespace vramtrace::preload {
namespace {

constinit std::atomic<bool> is_expected = false;

}  // namespace

void ExpectGraphMemory() noexcept { is_expected = true; }
bool MayHaveGraphMemory() noexcept { return is_expected; }

void RecordGraphMemory(const records::Origin& origin) noexcept {
  const std::optional<uint64_t> reserved = driver::GraphBytes(origin.device);
  if (!reserved) return;
  const auto device = static_cast<uint64_t>(origin.device);
  bool has_changed = false;
  WithRecorderIfStarted([&](Recording& recording) {
    const Event* stated = recording.Find(origin, proto::RESERVED, device);
    has_changed = (stated != nullptr ? stated->size : 0) != *reserved;
  });
  if (!has_changed) return;
  const StackId stack = CaptureStackFor(origin);
  Record([&](Recording& recording) {
    recording.AddIfChanged(origin, {proto::RESERVED, device, *reserved, 0, stack});
  });
  SampleDeviceIfDue(origin.device);
}

CUresult OnTrimGraphs(const Call& call, PFN_cuDeviceGraphMemTrim_v11040 real, CUdevice device) {
  const CUresult result = real(device);
  RecordGraphMemory(OriginOf(call, proto::ON_DEVICE, device));
  return result;
}

}  // namespace vramtrace::preload
