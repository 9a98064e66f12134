#ifndef VRAMTRACE_TOOLS_ANALYSIS_PEAKS_H_
#define VRAMTRACE_TOOLS_ANALYSIS_PEAKS_H_

#include <vector>

#include "tools/model/device.h"
#include "trace_format/ledger.h"
#include "trace_format/read/catalog.h"

namespace vramtrace {

DeviceSummary Summarize(const PeakFinder& finder, int ordinal, const Catalog& catalog,
                        const Ledger& at_end);

// Those of a device's pools, or the driver's if it has none. Oldest first.
std::vector<const Event*> LiveBlocks(const Ledger& ledger, const DeviceSummary& device);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ANALYSIS_PEAKS_H_
