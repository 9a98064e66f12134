#ifndef VRAMTRACE_TRACE_FORMAT_LIVE_SET_H_
#define VRAMTRACE_TRACE_FORMAT_LIVE_SET_H_

#include <tsl/robin_map.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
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
         kind == proto::MAP || kind == proto::HANDLE_CREATE || kind == proto::LIMIT ||
         kind == proto::RESERVED || kind == proto::STEP || kind == proto::MARK ||
         kind == proto::UNMAPPED;
}

// The events still in force. A checkpoint is exactly this set, so recorder and tools share it.
class LiveSet {
 public:
  LiveSet() = default;
  LiveSet(const LiveSet&) = delete;
  LiveSet& operator=(const LiveSet&) = delete;

  // Calls `on_end` with each earlier event that `event` ends or replaces.
  template <typename OnEnd>
  void Apply(const Event& event, OnEnd on_end) {
    if (event.pool_index >= pool_table_.size()) [[unlikely]] {
      pool_table_.resize(event.pool_index + 1);
    }
    Book& pool_index = pool_table_[event.pool_index];
    if (Persists(event.kind)) {
      auto [entry, inserted] = pool_index[event.kind].try_emplace(event.address);
      if (inserted) {
        entry.value() = NewSlot(pool_index[event.kind]);
      } else {
        on_end(*entry->second);
      }
      *entry->second = event;
    } else if (const proto::Kind ended = KindEndedBy(event.kind); ended != proto::KIND_UNKNOWN) {
      End(pool_index[ended], event.address, on_end);
      if (ended == proto::ALLOC) End(pool_index[proto::FREE_DEFERRED], event.address, on_end);
    }
  }

  // The result is valid until that event ends.
  const Event* Find(PoolIndex pool_index, proto::Kind kind, uint64_t address) const;

  // In no particular order.
  auto Of(PoolIndex pool_index, proto::Kind kind) const {
    return std::ranges::ref_view(TableOf(pool_index, kind)) |
           std::views::transform([](const auto& entry) -> const Event& { return *entry.second; });
  }

  // In the order in which they happened.
  std::vector<const Event*> All() const;

  size_t size() const { return slots_.size() - free_slots_.size(); }

 private:
  // Events lie outside the tables, which can then be sparse and still fit in a cache.
  using Table = tsl::robin_map<uint64_t, Event*, WordHash>;
  using Book = std::array<Table, proto::Kind_ARRAYSIZE>;

  // No event of the unknown kind is kept, so its table stands in for a pool that has had none.
  const Table& TableOf(PoolIndex pool_index, proto::Kind kind) const {
    return pool_index < pool_table_.size() ? pool_table_[pool_index][kind]
                                           : pool_table_[0][proto::KIND_UNKNOWN];
  }

  Event* NewSlot(Table& table) {
    if (free_slots_.empty()) {
      KeepSparse(table);
      return &slots_.emplace_back();
    }
    Event* slot = free_slots_.back();
    free_slots_.pop_back();
    return slot;
  }

  template <typename OnEnd>
  void End(Table& table, uint64_t address, OnEnd& on_end) {
    if (table.empty()) return;
    const auto entry = table.find(address);
    if (entry == table.end()) return;
    on_end(*entry->second);
    free_slots_.push_back(entry->second);
    table.erase(address);  // Erasing by iterator would also search for the next entry.
  }

  std::vector<Book> pool_table_{proto::POOL};
  std::deque<Event> slots_;
  std::vector<Event*> free_slots_;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_LIVE_SET_H_
