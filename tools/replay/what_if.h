#ifndef VRAMTRACE_TOOLS_REPLAY_WHAT_IF_H_
#define VRAMTRACE_TOOLS_REPLAY_WHAT_IF_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/model/diagnosis.h"

namespace vramtrace {

struct WhatIfQuery {
  std::optional<std::string> settings;
  std::optional<uint64_t> capacity;
};

struct Alternative {
  std::string change;  // Empty for the recorded settings.
  Prediction prediction;
  std::optional<CallSite> fails_at;
  std::optional<uint64_t> smallest_device;
};

struct WhatIf {
  proto::Framework framework;
  std::optional<uint64_t> capacity;
  bool ends_at_failure;
  bool is_search;
  std::optional<EventTime> window_start;  // If earlier events were dropped.
  SimResult reproduction;
  std::vector<Alternative> alternatives;  // Best first.
};

// A question that names nothing searches the settings.
absl::StatusOr<WhatIf> Answer(TraceReader& trace, const Diagnosis& diagnosis,
                              const WhatIfQuery& query);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_REPLAY_WHAT_IF_H_
