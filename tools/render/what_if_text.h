#ifndef VRAMTRACE_TOOLS_RENDER_WHAT_IF_TEXT_H_
#define VRAMTRACE_TOOLS_RENDER_WHAT_IF_TEXT_H_

#include <string>

#include "tools/replay/what_if.h"

namespace vramtrace {

std::string RenderText(const WhatIf& answer);
std::string RenderJson(const WhatIf& answer);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_RENDER_WHAT_IF_TEXT_H_
