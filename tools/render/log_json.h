#ifndef VRAMTRACE_TOOLS_RENDER_LOG_JSON_H_
#define VRAMTRACE_TOOLS_RENDER_LOG_JSON_H_

#include <string>

#include "tools/import/log/log_analysis.h"

namespace vramtrace {

// The same keys as for a trace, with null for what the log does not show, and `log` for the rest.
std::string RenderLogJson(const logs::Answer& answer);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_RENDER_LOG_JSON_H_
