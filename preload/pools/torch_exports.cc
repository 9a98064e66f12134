// The PyTorch functions that we interpose, by mangled name. Each calls the original, and lets its
// exceptions pass.
#include <cstddef>
#include <cstdint>

#include "preload/core/services.h"
#include "preload/core/settings.h"
#include "preload/pools/interpose.h"
#include "preload/pools/torch_adapter.h"

namespace vramtrace::preload::torch {

// c10::Device.
struct Device {
  static constexpr int8_t kCuda = 1;
  int8_t type;
  int8_t index;
};

VRAMTRACE_INTERPOSE(int8_t, CountDevices, (), "_ZN3c104cuda28device_count_ensure_non_zeroEv")
VRAMTRACE_INTERPOSE(void, ReportMemoryUsage, (void*, int64_t, size_t, size_t, Device),
                    "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE")
VRAMTRACE_INTERPOSE(void, ReportOutOfMemory, (int64_t, size_t, size_t, Device),
                    "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE")
VRAMTRACE_INTERPOSE(void, ParseSettings, (void*, const void*),
                    "_ZN3c1016CachingAllocator26AcceleratorAllocatorConfig9parseArgsERKNSt7__"
                    "cxx1112basic_stringIcSt11char_traitsIcESaIcEEE")

// PyTorch calls this just before it initialises its allocator. It throws if there is no GPU.
int8_t CountDevices() {
  auto* original = OriginalCountDevices(__builtin_return_address(0));
  const int8_t count = original();
  const auto* in_library = reinterpret_cast<const void*>(original);
  // The reports come under the allocator's lock, where their originals must not be looked up.
  OriginalReportMemoryUsage(in_library);
  OriginalReportOutOfMemory(in_library);
  if (!GetSettings().disabled) OnInitialize(in_library);
  return count;
}

void ReportMemoryUsage(void* address, int64_t size, size_t allocated, size_t reserved,
                       Device device) {
  if (device.type == Device::kCuda) {
    OnBlockReport(device.index, reinterpret_cast<uintptr_t>(address), size);
  }
  OriginalReportMemoryUsage(__builtin_return_address(0))(address, size, allocated, reserved,
                                                         device);
}

void ReportOutOfMemory(int64_t size, size_t allocated, size_t reserved, Device device) {
  if (device.type == Device::kCuda) OnFailureReport(device.index, size);
  OriginalReportOutOfMemory(__builtin_return_address(0))(size, allocated, reserved, device);
}

// libc10.so reads the environment through this too.
void ParseSettings(void* config, const void* text) {
  const void* caller = __builtin_return_address(0);
  auto* original = OriginalParseSettings(caller);
  original(config, text);
  if (!AreInOneModule(caller, reinterpret_cast<const void*>(original))) {
    NoteGap(proto::Gap::SETTINGS, "the job changes its allocator's settings as it runs");
  }
}

}  // namespace vramtrace::preload::torch
