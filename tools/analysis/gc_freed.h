#ifndef VRAMTRACE_TOOLS_ANALYSIS_GC_FREED_H_
#define VRAMTRACE_TOOLS_ANALYSIS_GC_FREED_H_

#include <optional>

#include "tools/model/diagnosis.h"
#include "tools/analysis/call_sites.h"

namespace vramtrace {

// The run of Python's cycle collector that freed most of a device's memory, if that was much.
std::optional<GcFreed> FindGcFreed(TraceReader& trace, const DeviceSummary& device, SiteResolver& sites);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ANALYSIS_GC_FREED_H_
