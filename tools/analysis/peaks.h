#ifndef VRAMTRACE_TOOLS_ANALYSIS_PEAKS_H_
#define VRAMTRACE_TOOLS_ANALYSIS_PEAKS_H_

#include <span>
#include <vector>

#include "tools/model/diagnosis.h"
#include "tools/analysis/call_sites.h"
#include "trace_format/ledger.h"

namespace vramtrace {

DeviceSummary Summarize(const PeakFinder& finder, int ordinal, const Catalog& catalog,
                        const Ledger& at_end);

// Those of a device's pools, or the driver's if it has none. Oldest first.
std::vector<const Event*> LiveBlocks(const Ledger& ledger, const DeviceSummary& device);

// The lines that hold the most of these blocks' bytes, largest first.
std::vector<AllocationGroup> LargestOwners(std::span<const Event* const> blocks, SiteResolver& sites);

// The same by the user's line alone, and with a refused `request`, if any.
std::vector<LineShare> LargestLines(std::span<const Event* const> blocks, const Event* request,
                                    SiteResolver& sites);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ANALYSIS_PEAKS_H_
