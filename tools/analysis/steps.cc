#include "tools/analysis/steps.h"

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "tools/analysis/call_sites.h"
#include "tools/analysis/ledger_cursor.h"
#include "tools/analysis/starting_state.h"

namespace vramtrace {
namespace {

// Most lines of a loop run once in each pass, so the count that most stacks share is the loop's.
StackId MostCommonPeriod(const std::vector<StackId>& candidates,
                         const std::vector<Recurrence>& bursts,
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
    if (is_member && (boundary == 0 || bursts[stack].first < bursts[boundary].first))
      boundary = stack;
  }
  return boundary;
}

bool WasRecurringAt(const Recurrence& recurrence, uint64_t event) {
  return recurrence.count >= kFewestSteps && recurrence.first < event &&
         SaturatingSub(event, recurrence.last) <=
             2 * (recurrence.last - recurrence.first) / (recurrence.count - 1);
}

constexpr size_t kMostEntries = size_t{1} << 14;

constexpr int kShapesOfStep = 8;

std::optional<TensorType> BatchOf(const Step& step, const Catalog& catalog) {
  return TensorOf({.size = step.batch_bytes, .origin = step.batch_origin}, catalog);
}

std::optional<Spike> FindSpike(const std::vector<Step>& steps, bool ends_in_failure,
                               const Catalog& catalog) {
  if (steps.size() < kWarmUpSteps + kFewestSteps) return std::nullopt;

  const auto judged =
      std::span(steps).first(steps.size() - (ends_in_failure ? 0 : 1)).subspan(kWarmUpSteps);
  // What the last step left behind is usually freed during this one, so floors are no baseline.
  const uint64_t base = std::ranges::min(judged, {}, &Step::floor).floor;
  const Step& highest =
      ends_in_failure ? steps.back() : *std::ranges::max_element(judged, {}, &Step::peak);
  std::vector<uint64_t> others;
  for (const Step& step : judged) {
    if (&step != &highest) others.push_back(step.peak);
  }
  if (others.empty()) return std::nullopt;
  std::ranges::sort(others);
  const uint64_t usual = others[others.size() / 2];
  const uint64_t high = others[others.size() * 9 / 10];
  const bool stands_out =
      2 * (highest.peak - base) > 3 * (high - base) && highest.peak > high + high / 10;
  const Spike spike{highest.peak_step, highest.peak, usual};
  // Merged steps show the batch of their first alone.
  const bool shows_batch = highest.batch_bytes != 0 && steps.back().number + 1 == steps.size();
  if (!shows_batch) return stands_out ? std::optional(spike) : std::nullopt;
  const Step next = std::ranges::max(judged, {}, [&](const Step& each) {
    return each.number == highest.number ? 0 : each.batch_bytes;
  });
  // With a batch like the others, a step is higher for its gradients or its optimizer. One that
  // failed early never got as high as it would have.
  const bool is_outlier = stands_out
                              ? highest.batch_bytes > next.batch_bytes
                              : ends_in_failure && highest.batch_bytes > next.batch_bytes / 2 * 3;
  if (!is_outlier || next.batch_bytes == 0) return std::nullopt;
  return Spike{spike.step, spike.bytes, usual, BatchOf(highest, catalog), BatchOf(next, catalog)};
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
  if (failure && !WasRecurringAt(backward, failure->event())) {
    std::vector<StackId> running = candidates;
    std::erase_if(running,
                  [&](StackId stack) { return !WasRecurringAt(bursts[stack], failure->event()); });
    if (!running.empty()) return MostCommonPeriod(running, bursts);
  }
  if (backward.count >= kFewestSteps) {
    // A module's layers recur within a step, but then they do not share this count.
    in_modules.insert(in_modules.end(), candidates.begin(), candidates.end());
    if (const StackId boundary = MostCommonPeriod(in_modules, bursts, backward.count))
      return boundary;
  }
  return MostCommonPeriod(candidates, bursts);
}

bool RunsModelInEachPass(const TraitCollector& traits, StackId boundary, StageClassifier& stages) {
  const std::vector<Recurrence>& bursts = traits.bursts_by_stack();
  const Recurrence& loop = bursts[boundary];
  const uint64_t slack = 2 * (loop.last - loop.first) / (loop.count - 1);
  const auto keeps_up = [&](const Recurrence& work) {
    return work.count + 1 >= loop.count && work.first <= loop.first + slack &&
           work.last + slack >= loop.last;
  };
  bool has_model = traits.backward().count != 0;
  for (StackId stack = 1; stack < bursts.size(); ++stack) {
    if (bursts[stack].count == 0 || stages.Of(stack) != TrainingStage::kForward) continue;
    if (keeps_up(bursts[stack])) return true;
    has_model = true;
  }
  return !has_model || keeps_up(traits.backward());
}

BoundaryGuess GuessStepBoundary(TraceReader& trace, StageClassifier& stages) {
  constexpr uint64_t kLongTrace = uint64_t{1} << 18;
  const uint64_t count = trace.end_event() - trace.begin_event();
  if (count < kLongTrace) return {};
  TraitCollector traits(trace);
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

void CountFewSteps(const TraitCollector& traits, StageClassifier& stages,
                   std::optional<Failure>& failure, Trends& trends) {
  const Recurrence& backward = traits.backward();
  if (backward.count == 0 || backward.count >= kFewestSteps) return;
  if (!trends.steps.empty() && trends.steps.front().start.event > backward.last) return;
  trends = {.step_count = backward.count, .steps = {}, .leak = {}, .spike = {}, .gc_freed = {}};
  if (!failure) return;
  failure->loop_step.reset();
  const StackId stack = failure->site.id;
  if (failure->activity == Activity::kBackward || failure->activity == Activity::kOptimizerStep) {
    failure->loop_step = backward.count - 1;
  } else if (stages.LedToBackward(stack) ||
             traits.bursts_by_stack()[stack].first - 1 < backward.last) {
    failure->loop_step = backward.count;
    trends.step_count = backward.count + 1;
  }
}

bool AreAlike(const Recurrence& guessed, const Recurrence& found) {
  const auto [fewer, more] = std::minmax(guessed.count, found.count);
  const uint64_t slack = (found.last - found.first) / 100;
  return more <= fewer + fewer / 2 && guessed.first <= found.first + slack &&
         guessed.last + slack >= found.last;
}

void StepTracker::Begin(EventTime start, uint64_t reserved) {
  if ((count_ & (stride_ - 1)) == 0) {
    if (steps_.size() == kMostEntries) Halve();
    steps_.push_back({count_, start, live_, live_, count_, reserved});
  }
  has_called_module_ = count_ != 0 && !awaits_module_;
  awaits_module_ = catalog_->has_modules();
  shapes_wanted_ = catalog_->has_modules() ? kShapesOfStep : 0;
  ++count_;
}

void StepTracker::NoteShape(const Event& block) {
  const proto::Origin& origin = catalog_->origin(block.origin);
  const proto::Tensor* tensor = catalog_->tensor(origin.tensor());
  if (origin.module() == 0 || tensor == nullptr || tensor->sizes_size() < 3) return;
  --shapes_wanted_;
  if (Step& step = steps_.back(); block.size > step.batch_bytes) {
    step.batch_bytes = block.size;
    step.batch_origin = block.origin;
  }
}

void StepTracker::Raise(uint64_t live) {
  if (live <= steps_.back().peak) return;
  steps_.back().peak = live;
  steps_.back().peak_step = count_ - 1;
}

void StepTracker::Halve() {
  for (size_t i = 0; i < steps_.size() / 2; ++i) {
    const Step higher = std::ranges::max(steps_[2 * i], steps_[2 * i + 1], {}, &Step::peak);
    steps_[i] = steps_[2 * i];
    steps_[i].peak = higher.peak;
    steps_[i].peak_step = higher.peak_step;
  }
  steps_.resize(steps_.size() / 2);
  stride_ *= 2;
}

void StepTracker::Follow(TraceReader& trace, std::optional<Failure>& failure) {
  const uint64_t end = failure ? failure->event() : UINT64_MAX;
  const StackId failing = failure ? failure->site.id : 0;
  const proto::Recurrences dropped = RecurrencesBeforeWindow(trace).value_or(proto::Recurrences());
  const Recurrence loop = BurstsOf(boundary_, dropped);
  // In how many steps' time.
  uint64_t first_asked =
      loop.count != 0 && BurstsOf(failing, dropped).last > loop.first ? 0 : UINT64_MAX;
  LedgerCursor cursor(trace, EndOfStartingState(trace));
  for (const Event* event = cursor.Next(); event != nullptr && event->index < end;
       event = cursor.Next()) {
    Observe(*event, cursor.ledger());
    if (event->kind == proto::ALLOC && event->stack == failing && count_ != 0) {
      first_asked = std::min(first_asked, count_);
    }
  }
  // The last step takes in whatever came after the loop, which is known by its new stack.
  if (!failure || count_ < kFewestSteps || first_asked >= count_) return;
  if (failing == boundary_)
    Begin(failure->at.value_or(EventTime()), cursor.ledger().stats(device_).driver);
  Raise(live_ + std::min(failure->state.request, UINT64_MAX - live_));
  failure->loop_step = count_ - 1;
}

// See IsAfterSameCall: the window shows whether a step has two of the boundary's bursts.
uint64_t StepTracker::StepsIn(uint64_t bursts) const {
  return 2 * boundary_bursts_ > 3 * count_ ? (bursts + 1) / 2 : bursts;
}

Trends StepTracker::Finish(std::optional<Failure>& failure) {
  Trends trends;
  if (count_ < kFewestSteps) return trends;
  trends.steps = std::move(steps_);
  if (!failure || failure->loop_step)
    trends.spike = FindSpike(trends.steps, failure.has_value(), *catalog_);

  const uint64_t dropped = StepsIn(
      BurstsOf(boundary_, RecurrencesBeforeWindow(*trace_).value_or(proto::Recurrences())).count);
  trends.step_count = dropped + count_;
  for (Step& step : trends.steps) {
    step.number += dropped;
    step.peak_step += dropped;
  }
  if (trends.spike) trends.spike->step += dropped;
  if (failure && failure->loop_step) *failure->loop_step += dropped;
  return trends;
}

std::vector<Step> StepTracker::EarlySteps() const {
  std::vector<Step> steps;
  for (const TraceReader::Part& checkpoint : trace_->early_checkpoints()) {
    const Recurrence bursts =
        BurstsOf(boundary_, trace_->ReadRecurrences(checkpoint).value_or(proto::Recurrences()));
    if (bursts.count == 0) continue;
    steps.push_back({.number = StepsIn(bursts.count) - 1, .start = {.event = bursts.last}});
  }
  return steps;
}

}  // namespace vramtrace
