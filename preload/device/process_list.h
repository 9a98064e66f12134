#ifndef VRAMTRACE_PRELOAD_DEVICE_PROCESS_LIST_H_
#define VRAMTRACE_PRELOAD_DEVICE_PROCESS_LIST_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "preload/device/nvml.h"

namespace vramtrace::preload::nvml {

// Early drivers of the 535 series write a fourth word into each nvmlProcessInfo_t.
inline constexpr size_t kLongRecordWords = 4;

// Reads what NVML wrote into zeroed `words`, which has room for `count` long records. An entry with
// no figure is left out, as is one with 0 bytes, which is how some containers list every process.
std::vector<Use> ParseProcesses(std::span<const uint64_t> words, size_t count);

}  // namespace vramtrace::preload::nvml

#endif  // VRAMTRACE_PRELOAD_DEVICE_PROCESS_LIST_H_
