#ifndef VRAMTRACE_PRELOAD_DEVICE_SAMPLING_H_
#define VRAMTRACE_PRELOAD_DEVICE_SAMPLING_H_

#include <cstdint>
#include <optional>

#include "trace_format/write/records.h"

// Brings the trace up to date with what only asking reveals: CUPTI's records, the size of the
// driver's pools, and who else is on the device. Call these outside the recorder's lock.
namespace vramtrace::preload {

void SampleDevice(int device) noexcept;

// For every change in what the process has reserved. At most once a second for each device, and
// less often where NVML is slow.
void SampleDeviceIfDue(int device) noexcept;

// Records a refused request, with the state of its device just before it. `free_bytes` is what the
// pool saw, if it says.
void RecordFailure(const records::Origin& origin, uint64_t size,
                   proto::Refusal refusal = proto::FINAL,
                   std::optional<uint64_t> free_bytes = std::nullopt) noexcept;

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_DEVICE_SAMPLING_H_
