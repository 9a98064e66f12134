#ifndef VRAMTRACE_TOOLS_RENDER_WHAT_IF_TEXT_H_
#define VRAMTRACE_TOOLS_RENDER_WHAT_IF_TEXT_H_

#include <string>

#include "tools/model/replay_result.h"
#include "tools/render/lines.h"

namespace vramtrace {

Lines RenderText(const WhatIf& answer);
std::string RenderJson(const WhatIf& answer);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_RENDER_WHAT_IF_TEXT_H_
