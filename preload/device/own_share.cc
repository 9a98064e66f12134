#include "preload/device/own_share.h"

#include <algorithm>

namespace vramtrace::preload {

void OwnShare::Learn(const std::optional<nvml::Reading>& before, const nvml::Reading& after,
                     uint32_t pid) {
  has_learnt_ = true;
  for (const nvml::Use& use : after.processes) {
    if (!before || std::ranges::count(before->processes, use.pid, &nvml::Use::pid) == 0) {
      candidates_.push_back(use.pid);
    }
  }
  if (std::ranges::count(candidates_, pid) != 0) candidates_ = {pid};

  // Others may have taken memory meanwhile; no context is as large as this.
  constexpr uint64_t kLargestContext = uint64_t{3} << 29;
  if (before && before->free_bytes > after.free_bytes) {
    context_bytes_ = std::min(before->free_bytes - after.free_bytes, kLargestContext);
  }
}

nvml::Use OwnShare::In(const nvml::Reading& reading, uint64_t recorded) const {
  // Of processes that started together, this is the one that holds least beyond what was recorded.
  std::optional<nvml::Use> own;
  for (const nvml::Use& use : reading.processes) {
    const bool could_be = std::ranges::count(candidates_, use.pid) != 0 &&
                          (candidates_.size() == 1 || use.bytes >= recorded);
    if (could_be && (!own || use.bytes < own->bytes)) own = use;
  }
  return own.value_or(nvml::Use{0, recorded + context_bytes_});
}

}  // namespace vramtrace::preload
