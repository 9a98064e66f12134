#include "tools/analysis/steps.h"

#include <algorithm>
#include <span>
#include <utility>

#include "tools/analysis/step_detector.h"
#include "tools/analysis/ledger_cursor.h"

namespace vramtrace {
namespace {

constexpr size_t kMostEntries = size_t{1} << 14;

std::optional<Spike> FindSpike(const std::vector<Step>& steps, bool ends_in_failure) {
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
  return stands_out ? std::optional(Spike{highest.peak_step, highest.peak, usual}) : std::nullopt;
}

}  // namespace

void StepTracker::Begin(EventTime start, uint64_t reserved) {
  if ((count_ & (stride_ - 1)) == 0) {
    if (steps_.size() == kMostEntries) Halve();
    steps_.push_back({count_, start, live_, live_, count_, reserved});
  }
  ++count_;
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
  const uint64_t end = failure ? failure->at.event : UINT64_MAX;
  const StackId failing = failure ? failure->site.id : 0;
  uint64_t first_asked = UINT64_MAX;  // In how many steps' time.
  LedgerCursor cursor(trace, 0);
  for (const Event* event = cursor.Next(); event != nullptr && event->index < end;
       event = cursor.Next()) {
    Observe(*event, cursor.ledger());
    if (event->kind == proto::ALLOC && event->stack == failing && count_ != 0) {
      first_asked = std::min(first_asked, count_);
    }
  }
  // The last step takes in whatever came after the loop, which is known by its new stack.
  if (!failure || count_ < kFewestSteps || first_asked >= count_) return;
  if (failing == boundary_) Begin(failure->at, cursor.ledger().stats(device_).driver);
  Raise(live_ + std::min(failure->state.request, UINT64_MAX - live_));
  failure->loop_step = count_ - 1;
}

void StepTracker::Finish(Diagnosis& diagnosis) {
  if (count_ < kFewestSteps) return;
  diagnosis.step_count = count_;
  diagnosis.steps = std::move(steps_);
  const std::optional<Failure>& failure = diagnosis.failure;
  if (!failure || failure->loop_step)
    diagnosis.spike = FindSpike(diagnosis.steps, failure.has_value());
}

}  // namespace vramtrace
