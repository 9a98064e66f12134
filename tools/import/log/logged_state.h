#ifndef VRAMTRACE_TOOLS_IMPORT_LOG_LOGGED_STATE_H_
#define VRAMTRACE_TOOLS_IMPORT_LOG_LOGGED_STATE_H_

#include <optional>

#include "tools/diagnose/causes.h"
#include "tools/analysis/bfc_dump.h"
#include "tools/model/log_facts.h"

namespace vramtrace::logs {

struct Reading {
  FailureState state;
  Partial partial = {};
  bool relies_on_table = false;
};

// Turns a failure's figures into what the rules judge. First completes the report with what the
// rest of the log says of its device, and drops figures that cannot be true.
Reading ReadEvidence(ParsedOom& oom, const DeviceFacts& device,
                     const std::optional<AddressMap>& map);

}  // namespace vramtrace::logs

#endif  // VRAMTRACE_TOOLS_IMPORT_LOG_LOGGED_STATE_H_
