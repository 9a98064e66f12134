#ifndef VRAMTRACE_TOOLS_RENDER_LINES_H_
#define VRAMTRACE_TOOLS_RENDER_LINES_H_

#include <string>
#include <string_view>

namespace vramtrace {

// Colours the leading words of an answer's verdicts, fixes and warnings, for a terminal. The words
// say it all without the colour. JSON has no such line.
std::string Coloured(std::string_view answer);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_RENDER_LINES_H_
