#ifndef VRAMTRACE_TOOLS_ANALYSIS_BLOCKING_ALLOCATIONS_H_
#define VRAMTRACE_TOOLS_ANALYSIS_BLOCKING_ALLOCATIONS_H_

#include <vector>

#include "tools/analysis/call_sites.h"
#include "tools/analysis/free_space.h"
#include "tools/model/failure.h"
#include "trace_format/ledger.h"

namespace vramtrace {

// The live blocks that stand between a request and the pool's free bytes, so that freeing them all
// serves it. In order of preference, they are the blocks
//   1. that keep mostly free segments from being released, if those segments are enough;
//   2. in the run of addresses that is long enough and holds the fewest live bytes;
//   3. of the emptiest segments, as many as it takes.
// The free bytes of a segment or run are shared equally among the lines that have blocks in it.
std::vector<BlockingGroup> FindBlockingAllocations(const Ledger& ledger,
                                                   const FailedRequest& request,
                                                   SiteResolver& sites);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ANALYSIS_BLOCKING_ALLOCATIONS_H_
