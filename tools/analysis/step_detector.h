#ifndef VRAMTRACE_TOOLS_ANALYSIS_STEP_DETECTOR_H_
#define VRAMTRACE_TOOLS_ANALYSIS_STEP_DETECTOR_H_

#include <cstdint>
#include <optional>

#include "tools/model/diagnosis.h"
#include "tools/analysis/workload_traits.h"
#include "tools/analysis/training_stages.h"

// An anchor is the stack with which each pass through a job's main loop begins.
namespace vramtrace {

inline constexpr uint64_t kFewestSteps = 3;

// 0 if there is no such loop. With a failure, it is that of the loop in which the failure came.
StackId FindStepBoundary(const TraitCollector& traits, const std::optional<Failure>& failure,
                   StageClassifier& stages);

// Going by the start of a long trace, so that one pass may do for all of it.
struct BoundaryGuess {
  StackId boundary = 0;
  int device = 0;
};
BoundaryGuess GuessStepBoundary(TraceReader& trace, StageClassifier& stages);

// Whether two anchors divide about the same stretch into about as many steps.
bool AreAlike(const Recurrence& guessed, const Recurrence& found);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ANALYSIS_STEP_DETECTOR_H_
