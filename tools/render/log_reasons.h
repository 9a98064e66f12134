#ifndef VRAMTRACE_TOOLS_RENDER_LOG_REASONS_H_
#define VRAMTRACE_TOOLS_RENDER_LOG_REASONS_H_

#include <string>
#include <vector>

#include "tools/import/log/log_analysis.h"

namespace vramtrace {

// The arithmetic behind a log's verdict. Where the log gives what a trace would, the words are
// those for a trace.
std::vector<std::string> LogReasons(const logs::Answer& answer, const logs::ParsedOom& oom,
                                    const Failure& failure);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_RENDER_LOG_REASONS_H_
