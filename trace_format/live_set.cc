#include "trace_format/live_set.h"

#include <algorithm>

namespace vramtrace {

LiveSet::LiveSet() {
  // Entries are large, so the default of 0.5 would double the recorder's memory.
  for (Table& table : tables_ | std::views::join) table.max_load_factor(0.8F);
}

const Event* LiveSet::Find(int layer, proto::Kind kind, uint64_t address) const {
  const Table& table = tables_[layer][kind];
  const auto entry = table.find(address);
  return entry == table.end() ? nullptr : &entry->second;
}

std::vector<const Event*> LiveSet::All() const {
  std::vector<const Event*> events;
  events.reserve(size());
  for (const Table& table : tables_ | std::views::join) {
    for (const auto& entry : table) events.push_back(&entry.second);
  }
  std::ranges::sort(events, {}, &Event::index);
  return events;
}

size_t LiveSet::size() const {
  size_t total = 0;
  for (const Table& table : tables_ | std::views::join) total += table.size();
  return total;
}

}  // namespace vramtrace
