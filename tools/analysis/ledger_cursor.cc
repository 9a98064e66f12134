#include "tools/analysis/ledger_cursor.h"

#include <algorithm>

namespace vramtrace {
namespace {

// The first part if no checkpoint is early enough.
size_t StartingPart(const std::vector<TraceReader::Part>& parts, uint64_t event) {
  auto part = std::ranges::upper_bound(parts, event, {}, &TraceReader::Part::first_event);
  while (part != parts.begin()) {
    if ((--part)->is_checkpoint()) break;
  }
  return part - parts.begin();
}

}  // namespace

uint64_t CheckpointAtOrBefore(const TraceReader& trace, uint64_t event) {
  const auto& parts = trace.runs()[trace.RunOf(event)];
  return parts.empty() ? 0 : parts[StartingPart(parts, event)].first_event;
}

LedgerCursor::LedgerCursor(TraceReader& trace, uint64_t event, size_t run)
    : stream_(trace, run, StartingPart(trace.runs()[run], event)) {
  for (const Event& live : stream_.TakeCheckpoint()) ledger_.Apply(live);
  for (const Event* next = Peek(); next != nullptr && next->index < event; next = Peek()) Next();
}

bool LedgerCursor::ReadMore() {
  position_ = 0;
  return stream_.Next(events_);
}

}  // namespace vramtrace
