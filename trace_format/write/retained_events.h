#ifndef VRAMTRACE_TRACE_FORMAT_WRITE_RETAINED_EVENTS_H_
#define VRAMTRACE_TRACE_FORMAT_WRITE_RETAINED_EVENTS_H_

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "trace_format/peak_finder.h"

namespace vramtrace {

// The events that an answer rests on, however old they are: the start, failures and peaks.
class RetainedEvents {
 public:
  // `ledger` has the event applied.
  void Observe(const Event& event, const Ledger& ledger) {
    peaks_.Observe(event, ledger);
    if (event.kind == proto::FAILURE || !open_.empty()) [[unlikely]] {
      FollowFailures(event);
    }
  }

  // Their numbers, the most needed first.
  std::vector<uint64_t> All() const;

  // The latest failure that no retry overcame.
  std::optional<uint64_t> LatestFailure() const;

  // Whether a failure from `event` on may yet turn out to be a retry.
  bool HasOpenFailureSince(uint64_t event) const {
    return !open_.empty() && open_.back().index >= event;
  }

 private:
  void FollowFailures(const Event& event);

  PeakFinder peaks_;
  std::vector<Event> open_;  // Each waits for the next request in its pool or layer; oldest first.
  // The latest few failures that no retry overcame. The driver's, mostly retries, are kept apart.
  std::deque<uint64_t> standing_in_pools_;
  std::deque<uint64_t> standing_in_driver_;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_WRITE_RETAINED_EVENTS_H_
