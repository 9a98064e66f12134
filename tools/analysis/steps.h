#ifndef VRAMTRACE_TOOLS_ANALYSIS_STEPS_H_
#define VRAMTRACE_TOOLS_ANALYSIS_STEPS_H_

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "tools/analysis/training_stages.h"
#include "tools/analysis/workload_traits.h"
#include "tools/model/failure.h"
#include "tools/model/trends.h"
#include "trace_format/ledger.h"
#include "trace_format/peak_finder.h"
#include "trace_format/read/reader.h"

namespace vramtrace {

inline constexpr uint64_t kFewestSteps = 3;

// 0 if there is no such loop. With a failure, it is that of the loop in which the failure came.
StackId FindStepBoundary(const TraitCollector& traits, const std::optional<Failure>& failure,
                         StageClassifier& stages);

// Whether the model, if there is one, runs in each pass of the loop. If not, the loop is over its
// parameters or the like. For a snapshot, which names no modules.
bool RunsModelInEachPass(const TraitCollector& traits, StackId boundary, StageClassifier& stages);

// A guess from the start of a long trace. If it is right, steps take no second pass.
struct BoundaryGuess {
  StackId boundary = 0;
  int device = 0;
};
BoundaryGuess GuessStepBoundary(TraceReader& trace, StageClassifier& stages);

// Whether two boundaries divide about the same events into about as many steps.
bool AreAlike(const Recurrence& guessed, const Recurrence& found);

// Too few backward passes make no loop, but each is still a step. Any other loop is then no main
// one, unless it came after them.
void CountFewSteps(const TraitCollector& traits, StageClassifier& stages,
                   std::optional<Failure>& failure, Trends& trends);

// The first steps also make the optimizer's state and try out algorithms.
inline constexpr size_t kWarmUpSteps = 2;

// Notes one device's floor and peak in each step. It keeps a bounded number of entries, each of as
// many steps as that takes.
class StepTracker {
 public:
  StepTracker(const TraceReader& trace, StackId boundary, int device)
      : trace_(&trace),
        catalog_(&trace.catalog()),
        bursts_(BurstsOfWindow(trace)),
        boundary_(boundary),
        device_(device) {}

  // `ledger` has the event applied.
  void Observe(const Event& event, const Ledger& ledger) {
    const MemoryStats& stats = ledger.stats(device_);
    if (bursts_.StartsWith(event) && event.stack == boundary_) {
      ++boundary_bursts_;
      if (!IsAfterSameCall()) Begin(EventTime::Of(event), stats.driver);
    }
    live_ = bursts_.counts_pools() ? stats.live : stats.driver;
    has_backward_ |= event.kind == proto::BACKWARD;
    if (steps_.empty()) return;
    if (live_ > steps_.back().peak) Raise(live_);
    if (event.kind == proto::FREE) steps_.back().frees = true;
    if (awaits_module_ && event.kind == proto::ALLOC)
      awaits_module_ = catalog_->origin(event.origin).module() == 0;
    if (shapes_wanted_ > 0 && event.kind == proto::ALLOC) NoteShape(event);
  }

  // Observes the trace up to its failure, if it has one.
  void Follow(TraceReader& trace, std::optional<Failure>& failure);

  // The window's steps and the spike. They and the failure's step count from the start of the run.
  Trends Finish(std::optional<Failure>& failure);

  // The step that was under way at each checkpoint before the window. Each has its number and the
  // event of its start, and no figures.
  std::vector<Step> EarlySteps() const;

 private:
  void Begin(EventTime start, uint64_t reserved);
  void Raise(uint64_t live);
  // One line may allocate both before it calls a model and after. Backward passes tell better.
  bool IsAfterSameCall() {
    return !has_backward_ && awaits_module_ && std::exchange(has_called_module_, false);
  }
  void NoteShape(const Event& block);
  void Halve();
  uint64_t StepsIn(uint64_t bursts) const;

  const TraceReader* trace_;
  const Catalog* catalog_;
  int shapes_wanted_ = 0;
  bool has_backward_ = false;
  bool awaits_module_ = false;
  bool has_called_module_ = false;  // In the step before.
  Bursts bursts_;
  StackId boundary_;
  int device_;
  uint64_t live_ = 0;
  std::vector<Step> steps_;
  uint64_t count_ = 0;
  uint64_t boundary_bursts_ = 0;
  uint64_t stride_ = 1;  // A power of two.
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ANALYSIS_STEPS_H_
