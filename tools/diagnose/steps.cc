#include "tools/diagnose/steps.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "tools/replay/replay.h"

namespace vramtrace {
namespace {

constexpr uint64_t kFewestSteps = 3;
constexpr size_t kMostEntries = size_t{1} << 14;
// The first steps also make the optimizer's state and try out algorithms.
constexpr size_t kWarmUp = 2;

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

// Keeps a bounded number of entries, each of as many steps as that takes.
class StepLog {
 public:
  void Begin(const Event& event, uint64_t live, uint64_t reserved) {
    if (count_ % stride_ == 0 && steps_.size() == kMostEntries) Halve();
    if (count_ % stride_ == 0)
      steps_.push_back({count_, Moment::Of(event), live, live, count_, reserved});
    ++count_;
  }
  void Raise(uint64_t live) {
    if (steps_.empty() || live <= steps_.back().peak) return;
    steps_.back().peak = live;
    steps_.back().peak_step = count_ - 1;
  }
  void NoteFree() {
    if (!steps_.empty()) steps_.back().frees = true;
  }
  uint64_t count() const { return count_; }
  std::vector<Step> Take() { return std::move(steps_); }

 private:
  void Halve() {
    for (size_t i = 0; i < steps_.size() / 2; ++i) {
      const Step higher = std::ranges::max(steps_[2 * i], steps_[2 * i + 1], {}, &Step::peak);
      steps_[i] = steps_[2 * i];
      steps_[i].peak = higher.peak;
      steps_[i].peak_step = higher.peak_step;
    }
    steps_.resize(steps_.size() / 2);
    stride_ *= 2;
  }

  std::vector<Step> steps_;
  uint64_t count_ = 0;
  uint64_t stride_ = 1;
};

// Finds the run of the cycle collector that freed most.
class GarbageFinder {
 public:
  void Collect(const Event& block) {
    open_[block.stack] += block.size;
    open_bytes_ += block.size;
  }
  // Only one that more work follows counts: at exit, the collector frees everything.
  void Close() {
    if (open_bytes_ == 0) return;
    ++collections;
    if (open_bytes_ > bytes) {
      bytes = open_bytes_;
      stack =
          std::ranges::max_element(open_, {}, [](const auto& each) { return each.second; })->first;
    }
    open_.clear();
    open_bytes_ = 0;
  }

  StackId stack = 0;
  uint64_t bytes = 0;
  uint64_t collections = 0;

 private:
  std::map<StackId, uint64_t> open_;
  uint64_t open_bytes_ = 0;
};

std::optional<Spike> FindSpike(const std::vector<Step>& steps, bool ends_in_failure) {
  if (steps.size() < kWarmUp + kFewestSteps) return std::nullopt;

  const auto judged =
      std::span(steps).first(steps.size() - (ends_in_failure ? 0 : 1)).subspan(kWarmUp);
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
  return stands_out ? std::optional(Spike{highest.peak_step, highest.peak, usual}) : std::nullopt;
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

void FollowSteps(TraceReader& trace, StackId anchor, const DeviceSummary& device, Sites& sites,
                 Diagnosis& diagnosis) {
  std::optional<Failure>& failure = diagnosis.failure;
  const uint64_t end = failure ? failure->at.event : UINT64_MAX;
  Replay replay(trace, 0);
  const Figures& figures = replay.ledger().figures(device.ordinal);
  const uint64_t& live = device.has_pool ? figures.live : figures.driver;
  Bursts bursts(trace.catalog());
  StepLog log;
  GarbageFinder garbage;
  const StackId failing = failure ? failure->site.id : 0;

  uint64_t first_step_of_failing = UINT64_MAX;
  for (const Event* event = replay.Peek(); event != nullptr && event->index < end;
       event = replay.Peek()) {
    if (bursts.StartsWith(*event) && event->stack == anchor)
      log.Begin(*event, live, figures.driver);
    if (event->kind == proto::ALLOC) garbage.Close();
    if (event->kind == proto::ALLOC && event->stack == failing && log.count() != 0) {
      first_step_of_failing = std::min(first_step_of_failing, log.count());
    }
    if (event->kind == proto::FREE && event->device == device.ordinal && bursts.Counts(*event)) {
      log.NoteFree();
      const Event* block = event->extra == 0 ? nullptr
                                             : replay.ledger().live().Find(
                                                   event->book, proto::ALLOC, event->address);
      if (block != nullptr) garbage.Collect(*block);
    }
    replay.Next();
    log.Raise(live);
  }
  // The last step takes in whatever came after the loop.
  const bool failed_in_loop = failure && first_step_of_failing < log.count();
  if (failed_in_loop && failing == anchor)
    log.Begin(Event{.index = end, .time_us = failure->at.time_us}, live, figures.driver);
  if (failed_in_loop) log.Raise(live + std::min(failure->evidence.request, UINT64_MAX - live));

  if (log.count() >= kFewestSteps) {
    diagnosis.step_count = log.count();
    diagnosis.steps = log.Take();
    if (failed_in_loop) failure->loop_step = log.count() - 1;
    if (!failure || failed_in_loop) diagnosis.spike = FindSpike(diagnosis.steps, failed_in_loop);
  }
  if (garbage.bytes > device.peaks.live.bytes / 50 && garbage.collections > 1) {
    diagnosis.garbage = {sites.Describe(garbage.stack), garbage.bytes, garbage.collections};
  }
}

}  // namespace vramtrace
