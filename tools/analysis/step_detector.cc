#include "tools/analysis/step_detector.h"

#include <algorithm>
#include <map>
#include <vector>

namespace vramtrace {
namespace {

// Most lines of a loop run once in each pass, so the count that most stacks share is the loop's.
StackId Elect(const std::vector<StackId>& voters, const std::vector<Recurrence>& bursts,
              std::optional<uint64_t> expected = std::nullopt) {
  std::map<uint64_t, size_t> votes;  // For a count of whole passes: the last may be cut short.
  for (const StackId stack : voters) {
    votes[bursts[stack].count] += 2;
    votes[bursts[stack].count - 1] += 1;
  }
  if (votes.empty()) return 0;
  const uint64_t passes = expected.value_or(
      std::ranges::max_element(votes, {}, [](const auto& each) { return each.second; })->first);
  StackId anchor = 0;
  for (const StackId stack : voters) {
    const bool is_member = bursts[stack].count == passes || bursts[stack].count == passes + 1;
    if (is_member && (anchor == 0 || bursts[stack].first < bursts[anchor].first)) anchor = stack;
  }
  return anchor;
}

bool WasRecurringAt(const Recurrence& recurrence, uint64_t event) {
  return recurrence.count >= kFewestSteps && recurrence.first < event &&
         Excess(event, recurrence.last) <=
             2 * (recurrence.last - recurrence.first) / (recurrence.count - 1);
}

}  // namespace

StackId FindAnchor(const HabitFinder& habits, const std::optional<Failure>& failure,
                   Phases& phases) {
  const std::vector<Recurrence>& bursts = habits.bursts_by_stack();
  std::vector<StackId> voters;
  std::vector<StackId> in_modules;
  for (StackId stack = 1; stack < bursts.size(); ++stack) {
    if (bursts[stack].count < kFewestSteps) continue;
    const Phase phase = phases.Of(stack);
    if (phase != Phase::kOther && phase != Phase::kForward) continue;
    (phases.IsInModule(stack) ? in_modules : voters).push_back(stack);
  }
  const Recurrence& backward = habits.backward();
  if (failure && !WasRecurringAt(backward, failure->at.event)) {
    std::vector<StackId> running = voters;
    std::erase_if(running,
                  [&](StackId stack) { return !WasRecurringAt(bursts[stack], failure->at.event); });
    if (!running.empty()) return Elect(running, bursts);
  }
  if (backward.count >= kFewestSteps) {
    // A module's layers recur within a step, but then they do not share this count.
    in_modules.insert(in_modules.end(), voters.begin(), voters.end());
    if (const StackId anchor = Elect(in_modules, bursts, backward.count)) return anchor;
  }
  return Elect(voters, bursts);
}

AnchorGuess GuessAnchor(TraceReader& trace, Phases& phases) {
  constexpr uint64_t kLongTrace = uint64_t{1} << 18;
  const uint64_t count = trace.end_event() - trace.begin_event();
  if (count < kLongTrace) return {};
  HabitFinder habits(trace.catalog());
  int device = 0;
  std::vector<Event> events;
  const auto& parts = trace.parts();
  for (size_t part = 0;
       part < parts.size() && parts[part].first_event < trace.begin_event() + count / 32; ++part) {
    if (parts[part].is_checkpoint() || !trace.Read(part, events)) continue;
    for (const Event& event : events) {
      habits.Observe(event);
      if (event.kind == proto::ALLOC) device = event.device;
    }
  }
  return {FindAnchor(habits, std::nullopt, phases), device};
}

bool AreAlike(const Recurrence& guessed, const Recurrence& found) {
  const auto [fewer, more] = std::minmax(guessed.count, found.count);
  const uint64_t slack = (found.last - found.first) / 100;
  return more <= fewer + fewer / 2 && guessed.first <= found.first + slack &&
         guessed.last + slack >= found.last;
}

}  // namespace vramtrace
