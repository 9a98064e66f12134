#ifndef VRAMTRACE_TOOLS_REPLAY_WHAT_IF_H_
#define VRAMTRACE_TOOLS_REPLAY_WHAT_IF_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "tools/model/diagnosis.h"
#include "tools/model/replay_result.h"
#include "trace_format/read/reader.h"

namespace vramtrace {

struct WhatIfQuery {
  std::optional<std::string> settings;
  std::optional<uint64_t> capacity;
};

// A query that names nothing searches the settings.
absl::StatusOr<WhatIf> RunWhatIf(TraceReader& trace, const Analysis& analysis,
                                 const WhatIfQuery& query);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_REPLAY_WHAT_IF_H_
