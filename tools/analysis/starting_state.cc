#include "tools/analysis/starting_state.h"

#include "tools/allocators/frameworks.h"
#include "tools/analysis/ledger_cursor.h"

namespace vramtrace {

uint64_t EndOfStartingState(TraceReader& trace) {
  if (!trace.catalog().HasGap(proto::Gap::SNAPSHOT)) return 0;
  uint64_t end = 0;
  LedgerCursor cursor(trace, 0);
  while (const Event* event = cursor.Next()) {
    if (!event->in_pool()) continue;
    if (trace.catalog().origin(event->origin).api() != kStartingStateApi) break;
    end = event->index + 1;
  }
  return end;
}

}  // namespace vramtrace
