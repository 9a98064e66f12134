#include "tools/analysis/step_detector.h"

#include <algorithm>
#include <map>
#include <vector>

namespace vramtrace {
namespace {

// Most lines of a loop run once in each pass, so the count that most stacks share is the loop's.
StackId MostCommonPeriod(const std::vector<StackId>& candidates, const std::vector<Recurrence>& bursts,
              std::optional<uint64_t> expected = std::nullopt) {
  std::map<uint64_t, size_t> votes;  // For a count of whole passes: the last may be cut short.
  for (const StackId stack : candidates) {
    votes[bursts[stack].count] += 2;
    votes[bursts[stack].count - 1] += 1;
  }
  if (votes.empty()) return 0;
  const uint64_t passes = expected.value_or(
      std::ranges::max_element(votes, {}, [](const auto& each) { return each.second; })->first);
  StackId boundary = 0;
  for (const StackId stack : candidates) {
    const bool is_member = bursts[stack].count == passes || bursts[stack].count == passes + 1;
    if (is_member && (boundary == 0 || bursts[stack].first < bursts[boundary].first)) boundary = stack;
  }
  return boundary;
}

bool WasRecurringAt(const Recurrence& recurrence, uint64_t event) {
  return recurrence.count >= kFewestSteps && recurrence.first < event &&
         SaturatingSub(event, recurrence.last) <=
             2 * (recurrence.last - recurrence.first) / (recurrence.count - 1);
}

}  // namespace

StackId FindStepBoundary(const TraitCollector& traits, const std::optional<Failure>& failure,
                   StageClassifier& stages) {
  const std::vector<Recurrence>& bursts = traits.bursts_by_stack();
  std::vector<StackId> candidates;
  std::vector<StackId> in_modules;
  for (StackId stack = 1; stack < bursts.size(); ++stack) {
    if (bursts[stack].count < kFewestSteps) continue;
    const TrainingStage phase = stages.Of(stack);
    if (phase != TrainingStage::kOther && phase != TrainingStage::kForward) continue;
    (stages.IsInModule(stack) ? in_modules : candidates).push_back(stack);
  }
  const Recurrence& backward = traits.backward();
  if (failure && !WasRecurringAt(backward, failure->at.event)) {
    std::vector<StackId> running = candidates;
    std::erase_if(running,
                  [&](StackId stack) { return !WasRecurringAt(bursts[stack], failure->at.event); });
    if (!running.empty()) return MostCommonPeriod(running, bursts);
  }
  if (backward.count >= kFewestSteps) {
    // A module's layers recur within a step, but then they do not share this count.
    in_modules.insert(in_modules.end(), candidates.begin(), candidates.end());
    if (const StackId boundary = MostCommonPeriod(in_modules, bursts, backward.count)) return boundary;
  }
  return MostCommonPeriod(candidates, bursts);
}

BoundaryGuess GuessStepBoundary(TraceReader& trace, StageClassifier& stages) {
  constexpr uint64_t kLongTrace = uint64_t{1} << 18;
  const uint64_t count = trace.end_event() - trace.begin_event();
  if (count < kLongTrace) return {};
  TraitCollector traits(trace.catalog());
  int device = 0;
  std::vector<Event> events;
  const auto& parts = trace.parts();
  for (size_t part = 0;
       part < parts.size() && parts[part].first_event < trace.begin_event() + count / 32; ++part) {
    if (parts[part].is_checkpoint() || !trace.Read(part, events)) continue;
    for (const Event& event : events) {
      traits.Observe(event);
      if (event.kind == proto::ALLOC) device = event.device;
    }
  }
  return {FindStepBoundary(traits, std::nullopt, stages), device};
}

bool AreAlike(const Recurrence& guessed, const Recurrence& found) {
  const auto [fewer, more] = std::minmax(guessed.count, found.count);
  const uint64_t slack = (found.last - found.first) / 100;
  return more <= fewer + fewer / 2 && guessed.first <= found.first + slack &&
         guessed.last + slack >= found.last;
}

}  // namespace vramtrace
