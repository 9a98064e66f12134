#ifndef VRAMTRACE_TOOLS_ANALYSIS_LEAKS_H_
#define VRAMTRACE_TOOLS_ANALYSIS_LEAKS_H_

#include <optional>

#include "tools/model/diagnosis.h"
#include "tools/analysis/training_stages.h"
#include "tools/analysis/call_sites.h"

namespace vramtrace {

// Memory that the same stacks go on gaining, step after step, up to the last whole step.
std::optional<Leak> FindLeak(TraceReader& trace, const Diagnosis& diagnosis,
                             const DeviceSummary& device, SiteResolver& sites, StageClassifier& stages);

// Adds `leak` to the causes if it explains the failure, or is about to cause one.
void BlameLeak(const Leak& leak, Diagnosis& diagnosis);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ANALYSIS_LEAKS_H_
