#ifndef VRAMTRACE_TOOLS_ANALYSIS_LEAKS_H_
#define VRAMTRACE_TOOLS_ANALYSIS_LEAKS_H_

#include <optional>
#include <span>

#include "tools/analysis/call_sites.h"
#include "tools/analysis/training_stages.h"
#include "tools/model/device.h"
#include "tools/model/diagnosis.h"
#include "tools/model/trends.h"
#include "trace_format/read/reader.h"

namespace vramtrace {

// Memory that the same stacks go on gaining, step after step, up to the last whole step.
// `early_steps` are from StepTracker.
std::optional<Leak> FindLeak(TraceReader& trace, const Analysis& analysis,
                             std::span<const Step> early_steps, const DeviceSummary& device,
                             SiteResolver& sites, StageClassifier& stages);

// A leak that ended the job too soon for a trend to show: a collection of the user's that has a
// part of each step. `blocks` are those live at the failure, oldest first.
std::optional<Leak> LeakShownByHolder(const Analysis& analysis,
                                      std::span<const Event* const> blocks, const Catalog& catalog,
                                      SiteResolver& sites);

// The run of Python's cycle collector that freed most of a device's memory, if that was much.
std::optional<GcFreed> FindGcFreed(TraceReader& trace, const DeviceSummary& device,
                                   SiteResolver& sites);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ANALYSIS_LEAKS_H_
