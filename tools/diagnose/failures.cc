#include "tools/diagnose/failures.h"

#include <algorithm>
#include <utility>

namespace vramtrace {

void FailureSorter::ObserveClosely(const Event& event) {
  if (event.kind == proto::DEVICE_FREE) last_sample_ = event;
  const bool failed = event.kind == proto::FAILURE;
  if (!failed && event.kind != proto::ALLOC && event.kind != proto::HANDLE_CREATE) return;

  const proto::Origin& origin = catalog_.origin(event.origin);
  Thread& thread = threads_[origin.thread()];
  const bool by_pool = event.layer == proto::POOL;
  bool driver_refused = !by_pool;
  // Without Python, only the driver layer has stacks.
  if (by_pool && thread.by_driver &&
      (event.stack == 0 || event.stack == thread.by_driver->event.stack)) {
    thread.by_driver.reset();
    driver_refused = true;
  }
  std::optional<Refusal>& open = by_pool ? thread.by_pool : thread.by_driver;
  const uint64_t earlier_attempts = Settle(open, event);

  if (failed) {
    has_failed_ = true;
    const bool is_sampled =
        last_sample_.kind == proto::DEVICE_FREE && last_sample_.index + 1 == event.index;
    open = Refusal{.event = event,
                   .device_free = is_sampled ? std::optional(last_sample_.size) : std::nullopt,
                   .driver_refused = driver_refused,
                   .attempts = earlier_attempts + 1};
  } else {
    absorbed_ += earlier_attempts;
    if (!origin.handling_exception()) thread.last_progress = event.index;
  }
}

uint64_t FailureSorter::Settle(std::optional<Refusal>& open, const Event& request) {
  const std::optional<Refusal> refusal = std::exchange(open, std::nullopt);
  if (!refusal) return 0;
  const Event& refused = refusal->event;
  if (request.device == refused.device) {
    if (refused.layer == proto::DRIVER && request.size == refused.size)
      return refusal->attempts - 1;
    if (request.stack != 0 && request.stack == refused.stack && request.size < refused.size) {
      return refusal->attempts;
    }
  }
  final_.push_back(*refusal);
  return 0;
}

FailureSorter::Result FailureSorter::Finish(Outcome ending) {
  for (const auto& [id, thread] : threads_) {
    if (thread.by_driver) final_.push_back(*thread.by_driver);
    if (thread.by_pool) final_.push_back(*thread.by_pool);
  }
  std::ranges::sort(final_, {}, [](const Refusal& refusal) { return refusal.event.index; });

  Result result;
  result.counts.absorbed = absorbed_;
  const uint64_t main_progress = threads_[catalog_.process().pid()].last_progress;
  for (Refusal& refusal : final_) {
    const uint64_t own_progress =
        threads_[catalog_.origin(refusal.event.origin).thread()].last_progress;
    const bool went_on = std::max(main_progress, own_progress) > refusal.event.index;
    refusal.outcome = went_on ? Outcome::kSurvived : ending;
    result.counts.survived += refusal.outcome == Outcome::kSurvived ? 1 : 0;
    result.counts.fatal += refusal.outcome == Outcome::kFatal ? 1 : 0;
    result.counts.unknown += refusal.outcome == Outcome::kUnknown ? 1 : 0;
    if (!result.leading || result.leading->outcome == Outcome::kSurvived) result.leading = refusal;
  }
  return result;
}

}  // namespace vramtrace
