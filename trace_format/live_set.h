#ifndef VRAMTRACE_TRACE_FORMAT_LIVE_SET_H_
#define VRAMTRACE_TRACE_FORMAT_LIVE_SET_H_

#include <tsl/robin_map.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <vector>

#include "trace_format/event.h"
#include "trace_format/hash.h"

namespace vramtrace {

// The kind that `kind` ends, or KIND_UNKNOWN if it ends nothing.
constexpr proto::Kind KindEndedBy(proto::Kind kind) {
  switch (kind) {
    case proto::FREE:
      return proto::ALLOC;
    case proto::SEGMENT_REMOVE:
      return proto::SEGMENT_ADD;
    case proto::UNMAP:
      return proto::MAP;
    case proto::HANDLE_DESTROY:
      return proto::HANDLE_CREATE;
    default:
      return proto::KIND_UNKNOWN;
  }
}

// Whether an event of this kind stays in force until another ends or replaces it.
constexpr bool Persists(proto::Kind kind) {
  return kind == proto::ALLOC || kind == proto::FREE_DEFERRED || kind == proto::SEGMENT_ADD ||
         kind == proto::MAP || kind == proto::HANDLE_CREATE || kind == proto::LIMIT;
}

// The events still in force. A checkpoint is exactly this set, so recorder and tools share it.
class LiveSet {
 public:
  LiveSet();

  // Calls `on_end` with each earlier event that `event` ends or replaces.
  template <typename OnEnd>
  void Apply(const Event& event, OnEnd on_end) {
    if (Persists(event.kind)) {
      const uint64_t key = event.kind == proto::LIMIT ? event.device : event.address;
      auto [entry, inserted] = tables_[event.layer][event.kind].try_emplace(key, event);
      if (!inserted) {
        on_end(entry->second);
        entry.value() = event;
      }
    } else if (const proto::Kind ended = KindEndedBy(event.kind); ended != proto::KIND_UNKNOWN) {
      End(tables_[event.layer][ended], event.address, on_end);
      if (ended == proto::ALLOC) {
        End(tables_[event.layer][proto::FREE_DEFERRED], event.address, on_end);
      }
    }
  }

  // The result is valid until the next Apply.
  const Event* Find(int layer, proto::Kind kind, uint64_t address) const;

  // In no particular order.
  auto Of(int layer, proto::Kind kind) const {
    return std::ranges::ref_view(tables_[layer][kind]) | std::views::values;
  }

  // In the order in which they happened.
  std::vector<const Event*> All() const;

  size_t size() const;

 private:
  using Table = tsl::robin_map<uint64_t, Event, WordHash>;

  template <typename OnEnd>
  static void End(Table& table, uint64_t address, OnEnd& on_end) {
    if (table.empty()) return;
    const auto entry = table.find(address);
    if (entry == table.end()) return;
    on_end(entry->second);
    table.erase(entry);
  }

  std::array<std::array<Table, proto::Kind_ARRAYSIZE>, proto::Layer_ARRAYSIZE> tables_;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_LIVE_SET_H_
