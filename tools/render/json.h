#ifndef VRAMTRACE_TOOLS_RENDER_JSON_H_
#define VRAMTRACE_TOOLS_RENDER_JSON_H_

#include <span>
#include <string>

#include "tools/model/diagnosis.h"

namespace vramtrace {

// The answer as docs/reference.md describes it. Takes a job's processes, the most relevant first.
std::string RenderJson(std::span<const Diagnosis> processes);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_RENDER_JSON_H_
