#ifndef VRAMTRACE_TOOLS_ANALYSIS_BREAKDOWN_H_
#define VRAMTRACE_TOOLS_ANALYSIS_BREAKDOWN_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "tools/model/breakdown.h"
#include "tools/model/device.h"
#include "trace_format/read/reader.h"

namespace vramtrace {

// What is live on a device once event number `event` has happened. By library, that includes the
// memory outside the pools. Blocks from before event number `since` are left out.
Breakdown BreakDown(TraceReader& trace, const DeviceSummary& device, uint64_t event,
                    Grouping grouping, uint64_t since = 0);

// The number of the last event at or before this time, if there is one.
std::optional<uint64_t> EventAt(TraceReader& trace, int64_t time_us);

// Pairs the rows of two breakdowns, although lines may have moved or been edited. The largest
// change comes first.
std::vector<Change> Compare(const Breakdown& before, const Breakdown& after);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ANALYSIS_BREAKDOWN_H_
