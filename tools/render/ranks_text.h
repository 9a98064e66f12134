#ifndef VRAMTRACE_TOOLS_RENDER_RANKS_TEXT_H_
#define VRAMTRACE_TOOLS_RENDER_RANKS_TEXT_H_

#include <string>
#include <vector>

#include "tools/model/diagnosis.h"

namespace vramtrace {

// "Rank 2 of 64 failed first, on node7." Empty if no rank failed.
std::string RankHeadline(const Diagnosis& lead, const Ranks& ranks);

// How that rank differs from the others, and what became of them.
std::vector<std::string> RankLines(const Diagnosis& lead, const Ranks& ranks);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_RENDER_RANKS_TEXT_H_
