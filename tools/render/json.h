#ifndef VRAMTRACE_TOOLS_RENDER_JSON_H_
#define VRAMTRACE_TOOLS_RENDER_JSON_H_

#include <string>

#include "tools/model/diagnosis.h"

namespace vramtrace {

// The answer as docs/reference.md describes it. It has the same keys for every input.
std::string RenderJson(const Answer& answer);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_RENDER_JSON_H_
