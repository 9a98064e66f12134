#ifndef VRAMTRACE_TOOLS_ANALYSIS_LEDGER_CURSOR_H_
#define VRAMTRACE_TOOLS_ANALYSIS_LEDGER_CURSOR_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "tools/analysis/trace_pass.h"
#include "trace_format/ledger.h"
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

// Steps a ledger through a trace, in memory that grows with what is live and not with the trace.
class LedgerCursor {
 public:
  // Starts with every event before number `event` applied, by way of the nearest checkpoint.
  // That is in the window for 0, and otherwise in the run of the event before.
  LedgerCursor(TraceReader& trace, uint64_t event)
      : LedgerCursor(
            trace, event,
            event == 0 || event >= trace.begin_event() ? trace.window() : trace.RunOf(event - 1)) {}
  // It ends where its run does.
  LedgerCursor(TraceReader& trace, uint64_t event, size_t run);

  // Applies the next event and returns it; null at the end. It is valid until the next call.
  const Event* Next() {
    const Event* event = Peek();
    if (event == nullptr) return nullptr;
    ++position_;
    ledger_.Apply(*event);
    return event;
  }

  // The next event, not yet applied.
  const Event* Peek() {
    return position_ == events_.size() && !ReadMore() ? nullptr : &events_[position_];
  }

  const Ledger& ledger() const { return ledger_; }

 private:
  bool ReadMore();

  EventStream stream_;
  Ledger ledger_;
  std::vector<Event> events_;
  size_t position_ = 0;
};

// The latest event number, up to `event`, at which a Replay starts without stepping.
uint64_t CheckpointAtOrBefore(const TraceReader& trace, uint64_t event);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ANALYSIS_LEDGER_CURSOR_H_
