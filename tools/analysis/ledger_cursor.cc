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

EventStream::EventStream(TraceReader& trace, size_t run, size_t first_part)
    : trace_(trace), run_(run), next_part_(first_part) {
  if (run == trace.window() && first_part == 0) pass_.emplace(trace);
}

std::vector<Event> EventStream::TakeCheckpoint() {
  const auto& parts = trace_.runs()[run_];
  std::vector<Event> events;
  if (next_part_ < parts.size() && parts[next_part_].is_checkpoint())
    trace_.Read(run_, next_part_++, events);
  return events;
}

bool EventStream::Next(std::vector<Event>& events) {
  const auto& parts = trace_.runs()[run_];
  while (next_part_ < parts.size() && parts[next_part_].is_checkpoint()) ++next_part_;
  if (next_part_ >= parts.size()) {
    events.clear();
    return false;
  }
  if (pass_) pass_->Reach(next_part_);
  return trace_.Read(run_, next_part_++, events);
}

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
