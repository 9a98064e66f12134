#ifndef VRAMTRACE_PRELOAD_DEVICE_OWN_SHARE_H_
#define VRAMTRACE_PRELOAD_DEVICE_OWN_SHARE_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "preload/device/nvml.h"

namespace vramtrace::preload {

// Finds this process in NVML's list for one device. In a container the list may have the host's
// pids, or none at all. A process that renders is listed before it has a CUDA context.
class OwnShare {
 public:
  // The two readings lie around the making of the process's first context there.
  void Learn(const std::optional<nvml::Reading>& before, const nvml::Reading& after);
  bool has_learnt() const { return has_learnt_; }

  // `recorded` is what the trace has this process holding. The result's pid is 0 if the process is
  // not listed; its bytes are then an estimate.
  nvml::Use In(const nvml::Reading& reading, uint64_t recorded) const;

 private:
  bool has_learnt_ = false;
  std::vector<uint32_t> candidates_;
  uint64_t context_bytes_ = 0;
};

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_DEVICE_OWN_SHARE_H_
