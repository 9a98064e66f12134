#ifndef VRAMTRACE_TOOLS_MODEL_PREDICTION_H_
#define VRAMTRACE_TOOLS_MODEL_PREDICTION_H_

#include <cstdint>
#include <optional>

#include "tools/model/sim_result.h"

namespace vramtrace {

// Why replay cannot vouch for what it found.
enum class UnverifiedReason : uint8_t {
  kNoModel,
  kDroppedEvents,
  kMissingEvents,
  kNotReproduced,
  kSettingsChanged,
  kSizedFromFreeMemory,
  kTookAnotherPath,
  kSharesMemory,
  kOnWindows,
  kDeviceUnseen,
  kTooClose,
  kUnsettledPeak,
};

struct Prediction {
  SimResult result;
  std::optional<UnverifiedReason> unverified;  // Nothing if it is checked.

  uint64_t peak_spread = 0;  // How far the peak moved with what is unsettled.

  bool is_checked_success() const { return !unverified && result.succeeds(); }
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_MODEL_PREDICTION_H_
