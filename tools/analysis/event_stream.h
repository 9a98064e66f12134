#ifndef VRAMTRACE_TOOLS_ANALYSIS_EVENT_STREAM_H_
#define VRAMTRACE_TOOLS_ANALYSIS_EVENT_STREAM_H_

#include <cstddef>
#include <optional>
#include <vector>

#include "tools/analysis/progress.h"
#include "trace_format/read/reader.h"

namespace vramtrace {

// The events of one of a trace's runs, a part at a time.
class EventStream {
 public:
  EventStream(TraceReader& trace, size_t run, size_t first_part);

  // The checkpoint's events if the first part is one; no later checkpoint is given.
  std::vector<Event> TakeCheckpoint();
  // False at the end, or where the trace is damaged.
  bool Next(std::vector<Event>& events);

 private:
  TraceReader& trace_;
  size_t run_;
  size_t next_part_;
  std::optional<TracePass> pass_;  // Only from the start; from a checkpoint, replay is brief.
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ANALYSIS_EVENT_STREAM_H_
