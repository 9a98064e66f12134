#ifndef VRAMTRACE_TOOLS_IMPORT_LOG_LOGGED_STATE_H_
#define VRAMTRACE_TOOLS_IMPORT_LOG_LOGGED_STATE_H_

#include "tools/import/log/parsed_oom.h"
#include "tools/model/failure.h"
#include "tools/model/log_facts.h"

namespace vramtrace::logs {

// Turns a failure's printed sizes into the model's terms. It first completes `oom` with what the
// rest of the log says of its device, and drops sizes that cannot be true.
Failure FailureOf(ParsedOom& oom, LogFacts& facts);

}  // namespace vramtrace::logs

#endif  // VRAMTRACE_TOOLS_IMPORT_LOG_LOGGED_STATE_H_
