#include "tools/analysis/gc_freed.h"

#include <algorithm>
#include <map>
#include <utility>

#include "tools/analysis/ledger_cursor.h"

namespace vramtrace {

std::optional<GcFreed> FindGcFreed(TraceReader& trace, const DeviceSummary& device, SiteResolver& sites) {
  GcFreed gc_freed;
  StackId worst = 0;
  std::map<StackId, uint64_t> freed;  // By the collection that is under way.
  uint64_t bytes = 0;
  LedgerCursor cursor(trace, 0);
  for (const Event* event = cursor.Peek(); event != nullptr; cursor.Next(), event = cursor.Peek()) {
    if (event->kind == proto::FREE && event->extra != 0 && event->device == device.ordinal) {
      if (const Event* block =
              cursor.ledger().live().Find(event->pool_index, proto::ALLOC, event->address)) {
        freed[block->stack] += block->size;
        bytes += block->size;
      }
    }
    // Only a collection that more work follows counts: at exit, the collector frees everything.
    if (event->kind != proto::ALLOC || freed.empty()) continue;
    ++gc_freed.collections;
    if (bytes > gc_freed.bytes) {
      gc_freed.bytes = bytes;
      worst =
          std::ranges::max_element(freed, {}, [](const auto& each) { return each.second; })->first;
    }
    freed.clear();
    bytes = 0;
  }
  if (gc_freed.collections < 2 || gc_freed.bytes <= device.peaks.live.bytes / 50) return std::nullopt;
  gc_freed.site = sites.Describe(worst);
  return gc_freed;
}

}  // namespace vramtrace
