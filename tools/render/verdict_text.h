#ifndef VRAMTRACE_TOOLS_RENDER_VERDICT_TEXT_H_
#define VRAMTRACE_TOOLS_RENDER_VERDICT_TEXT_H_

#include <string>

#include "tools/model/diagnosis.h"
#include "tools/render/lines.h"

namespace vramtrace {

// "fragmentation, capacity".
std::string CauseNames(const Diagnosis& diagnosis);

// The two lines that open the answer on a failure: the verdict, and the request.
Line Headline(const Diagnosis& diagnosis, const Failure& failure);
Line RequestLine(const Failure& failure);

// For a process that died with no failed request.
std::string NotTheGpuLine(const Diagnosis& diagnosis);

// The verdict, the request, the reasons, the fragmentation point and the fixes.
Lines VerdictLines(const Diagnosis& diagnosis);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_RENDER_VERDICT_TEXT_H_
