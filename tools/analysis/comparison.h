#ifndef VRAMTRACE_TOOLS_ANALYSIS_COMPARISON_H_
#define VRAMTRACE_TOOLS_ANALYSIS_COMPARISON_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "tools/analysis/breakdown.h"

namespace vramtrace {

// One call site in two runs. At least one side is there.
struct Change {
  std::optional<AllocationGroup> before;
  std::optional<AllocationGroup> after;

  int64_t growth() const {
    return static_cast<int64_t>((after ? after->bytes : 0) - (before ? before->bytes : 0));
  }
};

// Pairs the lines of two breakdowns, although they may have moved or been edited. The largest
// change comes first.
std::vector<Change> Compare(const Breakdown& before, const Breakdown& after);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ANALYSIS_COMPARISON_H_
