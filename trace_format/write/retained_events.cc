#include "trace_format/write/retained_events.h"

#include <algorithm>

namespace vramtrace {
namespace {

// The tools know threads and frameworks, and may find that some of these were absorbed after all.
constexpr size_t kStandingFailures = 4;
// In events: a sample of the device comes between the two.
constexpr uint64_t kLongestGivingUp = 64;

}  // namespace

void RetainedEvents::FollowFailures(const Event& event) {
  if (!IsRequest(event.kind)) return;
  const auto refused = std::ranges::find(open_, event.pool_index, &Event::pool_index);
  if (refused != open_.end()) {
    std::deque<uint64_t>& standing = event.in_pool() ? standing_in_pools_ : standing_in_driver_;
    const bool is_retry = !event.in_pool() && event.size == refused->size;
    if (!is_retry && !AsksForLess(event, *refused)) standing.push_back(refused->index);
    if (standing.size() > kStandingFailures) standing.pop_front();
    open_.erase(refused);
  }
  if (event.kind != proto::FAILURE || event.extra != proto::FINAL) return;
  // A pool that gives up speaks for the driver's refusal just before.
  if (event.in_pool() && HasOpenFailureSince(SaturatingSub(event.index, kLongestGivingUp)) &&
      !open_.back().in_pool())
    open_.pop_back();
  open_.push_back(event);
}

std::optional<uint64_t> RetainedEvents::LatestFailure() const {
  std::optional<uint64_t> latest;
  if (!open_.empty()) latest = open_.back().index;
  for (const auto* standing : {&standing_in_pools_, &standing_in_driver_}) {
    if (!standing->empty()) latest = std::max(latest.value_or(0), standing->back());
  }
  return latest;
}

std::vector<uint64_t> RetainedEvents::All() const {
  // The start shows what was free when each pool took its size.
  std::vector<uint64_t> events = {0};
  const auto add_peaks = [&events](const Peaks& peaks) {
    events.insert(events.end(),
                  {peaks.live.at.event, peaks.reserved.at.event, peaks.allocated.at.event});
  };
  for (const PeakFinder::Device& device : peaks_.devices()) {
    add_peaks(device.peaks);
    events.insert(events.end(), {device.asked_of_driver.at.event, device.driver.at.event});
  }
  for (const Event& failure : open_) events.push_back(failure.index);
  for (const auto* standing : {&standing_in_pools_, &standing_in_driver_}) {
    events.insert(events.end(), standing->rbegin(), standing->rend());
  }
  for (const PeakFinder::Device& device : peaks_.devices()) {
    events.insert(events.end(),
                  {device.managed.at.event, device.pinned_host.at.event, device.imported.at.event});
  }
  std::ranges::for_each(peaks_.pools(), add_peaks);
  return events;
}

}  // namespace vramtrace
