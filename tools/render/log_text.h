#ifndef VRAMTRACE_TOOLS_RENDER_LOG_TEXT_H_
#define VRAMTRACE_TOOLS_RENDER_LOG_TEXT_H_

#include <string>
#include <vector>

#include "tools/import/log/log_analysis.h"

namespace vramtrace {

std::string RenderLogText(const logs::Answer& answer);

// One sentence for each thing that the log leaves open, or that the answer assumes.
std::vector<std::string> LogCaveats(const logs::Answer& answer);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_RENDER_LOG_TEXT_H_
