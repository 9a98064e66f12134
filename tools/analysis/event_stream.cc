#include "tools/analysis/event_stream.h"

namespace vramtrace {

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

}  // namespace vramtrace
