#ifndef VRAMTRACE_TOOLS_DIAGNOSE_TRIALS_H_
#define VRAMTRACE_TOOLS_DIAGNOSE_TRIALS_H_

#include "tools/diagnose/diagnosis.h"
#include "tools/diagnose/phases.h"

namespace vramtrace {

// Replays the trace under each change that might get past its failure.
Trials TryChanges(TraceReader& trace, const Diagnosis& diagnosis, const Failure& failure,
                  Phases& phases);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_DIAGNOSE_TRIALS_H_
