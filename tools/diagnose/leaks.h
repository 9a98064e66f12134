#ifndef VRAMTRACE_TOOLS_DIAGNOSE_LEAKS_H_
#define VRAMTRACE_TOOLS_DIAGNOSE_LEAKS_H_

#include <optional>

#include "tools/diagnose/diagnosis.h"
#include "tools/diagnose/phases.h"
#include "tools/diagnose/sites.h"

namespace vramtrace {

// Memory that the same stacks go on gaining, step after step, up to the last whole step.
std::optional<Leak> FindLeak(TraceReader& trace, const Diagnosis& diagnosis,
                             const DeviceSummary& device, Sites& sites, Phases& phases);

// Adds `leak` to the causes if it explains the failure, or is about to cause one.
void BlameLeak(const Leak& leak, Diagnosis& diagnosis);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_DIAGNOSE_LEAKS_H_
