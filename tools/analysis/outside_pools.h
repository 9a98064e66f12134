#ifndef VRAMTRACE_TOOLS_ANALYSIS_OUTSIDE_POOLS_H_
#define VRAMTRACE_TOOLS_ANALYSIS_OUTSIDE_POOLS_H_

#include <vector>

#include "tools/analysis/call_sites.h"
#include "tools/model/device.h"
#include "trace_format/ledger.h"

namespace vramtrace {

// The libraries that hold a device's memory outside every pool, largest first. Each has
// the site of the line under which it holds the most.
std::vector<AllocationGroup> GroupsOutsidePools(const Ledger& ledger, const Catalog& catalog,
                                                int device, SiteResolver& sites);

// The pools of a device that have any memory.
std::vector<PoolStats> PoolsOf(const Ledger& ledger, const Catalog& catalog, int device);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ANALYSIS_OUTSIDE_POOLS_H_
