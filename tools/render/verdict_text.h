#ifndef VRAMTRACE_TOOLS_RENDER_VERDICT_TEXT_H_
#define VRAMTRACE_TOOLS_RENDER_VERDICT_TEXT_H_

#include <string>
#include <vector>

#include "tools/model/diagnosis.h"

namespace vramtrace {

// "train.py:61 `stats = x.mean(0)`".
std::string FormatLocation(const CallSite& site);
std::string FormatLocation(const ResolvedFrame& place);
// The installed package's line and the framework's operation under it, or empty.
std::string FormatInnerLocation(const CallSite& site);

// The sentence that gives a cause's figures.
std::string ReasonFor(const Cause& cause, const Failure& failure);

// "fragmentation, capacity".
std::string CauseNames(const Diagnosis& diagnosis);

// The opening lines of an answer: the verdict, the request, the arithmetic, the pins and the fixes.
std::vector<std::string> VerdictLines(const Diagnosis& diagnosis);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_RENDER_VERDICT_TEXT_H_
