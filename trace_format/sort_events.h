#ifndef VRAMTRACE_TRACE_FORMAT_SORT_EVENTS_H_
#define VRAMTRACE_TRACE_FORMAT_SORT_EVENTS_H_

#include <algorithm>
#include <cstdint>
#include <ranges>
#include <utility>
#include <vector>

#include "trace_format/event.h"

namespace vramtrace {

// The keys are copied first. Among many events, following each pointer would miss the caches.
inline void SortEvents(std::vector<const Event*>& events, uint64_t Event::* key) {
  using Keyed = std::pair<uint64_t, const Event*>;
  std::vector<Keyed> keyed;
  keyed.reserve(events.size());
  for (const Event* event : events) keyed.emplace_back(event->*key, event);
  std::ranges::sort(keyed, {}, &Keyed::first);
  std::ranges::copy(keyed | std::views::values, events.begin());
}

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_SORT_EVENTS_H_
