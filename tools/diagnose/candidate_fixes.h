#ifndef VRAMTRACE_TOOLS_DIAGNOSE_CANDIDATE_FIXES_H_
#define VRAMTRACE_TOOLS_DIAGNOSE_CANDIDATE_FIXES_H_

#include "tools/model/diagnosis.h"
#include "tools/analysis/training_stages.h"

namespace vramtrace {

// Replays the trace under each change that might get past its failure.
Trials TryChanges(TraceReader& trace, const Diagnosis& diagnosis, const Failure& failure,
                  StageClassifier& stages);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_DIAGNOSE_CANDIDATE_FIXES_H_
