#include "tools/replay/replay.h"

#include <algorithm>

namespace vramtrace {
namespace {

// The first part if no checkpoint is early enough.
size_t StartingPart(const TraceReader& trace, uint64_t event) {
  const auto& parts = trace.parts();
  auto part = std::ranges::upper_bound(parts, event, {}, &TraceReader::Part::first_event);
  while (part != parts.begin()) {
    if ((--part)->is_checkpoint()) break;
  }
  return part - parts.begin();
}

}  // namespace

uint64_t CheckpointAtOrBefore(const TraceReader& trace, uint64_t event) {
  return trace.parts().empty() ? 0 : trace.parts()[StartingPart(trace, event)].first_event;
}

Replay::Replay(TraceReader& trace, uint64_t event)
    : trace_(trace), next_part_(StartingPart(trace, event)) {
  uint64_t next_event = CheckpointAtOrBefore(trace, event);
  if (next_part_ < trace_.parts().size() && trace_.parts()[next_part_].is_checkpoint()) {
    trace_.Read(next_part_++, events_);
    for (const Event& live : events_) ledger_.Apply(live);
    events_.clear();
  }
  while (next_event < event && Next() != nullptr) ++next_event;
}

bool Replay::ReadMore() {
  position_ = 0;
  events_.clear();
  for (; events_.empty() && next_part_ < trace_.parts().size(); ++next_part_) {
    if (!trace_.parts()[next_part_].is_checkpoint()) trace_.Read(next_part_, events_);
  }
  return !events_.empty();
}

}  // namespace vramtrace
