#include "trace_format/live_set.h"

#include "trace_format/sort_events.h"

namespace vramtrace {

const Event* LiveSet::Find(PoolIndex pool_index, proto::Kind kind, uint64_t address) const {
  const Table& table = TableOf(pool_index, kind);
  const auto entry = table.find(address);
  return entry == table.end() ? nullptr : entry->second;
}

std::vector<const Event*> LiveSet::All() const {
  std::vector<const Event*> events;
  events.reserve(size());
  for (const Table& table : pool_table_ | std::views::join) {
    for (const auto& entry : table) events.push_back(entry.second);
  }
  SortEvents(events, &Event::index);
  return events;
}

}  // namespace vramtrace
