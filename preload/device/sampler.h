#ifndef VRAMTRACE_PRELOAD_DEVICE_SAMPLER_H_
#define VRAMTRACE_PRELOAD_DEVICE_SAMPLER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "preload/core/recording.h"
#include "preload/device/nvml.h"

// The device layer: how much of a device is free, and who holds the rest.
namespace vramtrace::preload {

std::optional<nvml::Reading> ReadDevice(int device) noexcept;

// `before` was read just before the context was made.
void SampleNewContext(int device, const std::optional<nvml::Reading>& before) noexcept;

// It is taken outside the recorder's lock, and added under it.
class Sample {
 public:
  // `free_bytes` is the driver's figure, if the caller has it. That is the one that allocations go
  // by, under a GPU limiter too.
  static Sample Take(int device, std::optional<uint64_t> free_bytes = std::nullopt) noexcept;

  bool empty() const { return !free_bytes_; }
  void AddTo(Recording& recording) const;

 private:
  int device_ = 0;
  std::optional<uint64_t> free_bytes_;
  std::optional<nvml::Reading> reading_;
  bool has_context_ = false;
};

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_DEVICE_SAMPLER_H_
