#ifndef VRAMTRACE_TOOLS_DIAGNOSE_STEPS_H_
#define VRAMTRACE_TOOLS_DIAGNOSE_STEPS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "tools/diagnose/diagnosis.h"
#include "tools/diagnose/habits.h"
#include "tools/diagnose/phases.h"
#include "tools/diagnose/sites.h"

namespace vramtrace {

// The stack with which each pass through the job's main loop begins; 0 if there is no such loop.
// With a failure, that is the loop in which it came.
StackId FindAnchor(const HabitFinder& habits, const std::optional<Failure>& failure,
                   Phases& phases);

// Replays the trace up to its failure, and fills in the steps, the spike and the garbage.
void FollowSteps(TraceReader& trace, StackId anchor, const DeviceSummary& device, Sites& sites,
                 Diagnosis& diagnosis);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_DIAGNOSE_STEPS_H_
