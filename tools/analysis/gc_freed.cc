#include "tools/analysis/gc_freed.h"

#include <algorithm>
#include <map>
#include <utility>

#include "tools/analysis/ledger_cursor.h"

namespace vramtrace {

std::optional<Garbage> FindGarbage(TraceReader& trace, const DeviceSummary& device, Sites& sites) {
  Garbage garbage;
  StackId worst = 0;
  std::map<StackId, uint64_t> freed;  // By the collection that is under way.
  uint64_t bytes = 0;
  Replay replay(trace, 0);
  for (const Event* event = replay.Peek(); event != nullptr; replay.Next(), event = replay.Peek()) {
    if (event->kind == proto::FREE && event->extra != 0 && event->device == device.ordinal) {
      if (const Event* block =
              replay.ledger().live().Find(event->book, proto::ALLOC, event->address)) {
        freed[block->stack] += block->size;
        bytes += block->size;
      }
    }
    // Only a collection that more work follows counts: at exit, the collector frees everything.
    if (event->kind != proto::ALLOC || freed.empty()) continue;
    ++garbage.collections;
    if (bytes > garbage.bytes) {
      garbage.bytes = bytes;
      worst =
          std::ranges::max_element(freed, {}, [](const auto& each) { return each.second; })->first;
    }
    freed.clear();
    bytes = 0;
  }
  if (garbage.collections < 2 || garbage.bytes <= device.peaks.live.bytes / 50) return std::nullopt;
  garbage.site = sites.Describe(worst);
  return garbage;
}

}  // namespace vramtrace
