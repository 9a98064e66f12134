#ifndef VRAMTRACE_TOOLS_ANALYSIS_OUTSIDE_POOLS_H_
#define VRAMTRACE_TOOLS_ANALYSIS_OUTSIDE_POOLS_H_

#include <vector>

#include "tools/model/diagnosis.h"
#include "tools/analysis/call_sites.h"
#include "trace_format/ledger.h"

namespace vramtrace {

// The libraries that hold a device's memory outside every pool, largest first.
std::vector<Holder> GroupsOutsidePools(const Ledger& ledger, const Catalog& catalog, int device,
                                        SiteResolver& sites);

// The pools of a device that have any memory.
std::vector<PoolStats> PoolsOf(const Ledger& ledger, const Catalog& catalog, int device);

// Where it is listed among the pools' blocks.
inline std::string ShareName(const Holder& group) {
  return group.library + ", outside the pools";
}

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ANALYSIS_OUTSIDE_POOLS_H_
