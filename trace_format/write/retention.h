#ifndef VRAMTRACE_TRACE_FORMAT_WRITE_RETENTION_H_
#define VRAMTRACE_TRACE_FORMAT_WRITE_RETENTION_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "trace_format/write/overview.h"
#include "trace_format/write/retained_events.h"
#include "trace_format/write/storage.h"

namespace vramtrace {

// Keeps a trace within its size by dropping old events, an interval at a time. An interval runs
// from one checkpoint to the next, so each can be replayed alone.
//
// The file grows to 5/8 of the size and is then rewritten into 1/4 of it, so that the two files and
// the tail together stay within it.
class Retention {
 public:
  // The size follows what is free on the disk.
  void set_max_bytes(uint64_t max_bytes) { max_bytes_ = max_bytes; }

  // `ledger` has the event applied.
  void Observe(const Event& event, const Ledger& ledger) {
    retained_events_.Observe(event, ledger);
    overview_.Observe(event, ledger);
  }
  void CountDefinition(size_t bytes) { intervals_.back().definition_bytes += bytes; }

  // The most that a tail or an interval should take.
  uint64_t max_chunk_bytes() const { return max_bytes_ / 64; }
  uint64_t interval_begin() const { return intervals_.back().begin; }
  // `tail_bytes` includes the room before the tail.
  bool IsFull(uint64_t chunk_bytes, uint64_t tail_bytes) const;
  const RetainedEvents& retained_events() const { return retained_events_; }

  // Appends the encoded checkpoint.
  void StartInterval(Storage& storage, uint64_t first_event, std::string_view checkpoint);

  // Drops old events, and then appends the checkpoint. The newest interval and that of the latest
  // failure are kept even if they take more than the quarter. Without a replacement file on disk,
  // what is kept has to pass through RAM, so it is less.
  void DropOldEvents(Storage& storage, uint64_t first_event, std::string_view checkpoint,
                     bool may_use_new_file);

 private:
  struct Interval {
    uint64_t first_event = 0;
    uint64_t begin = Header::kSize;  // In the file.
    uint64_t end = 0;
    uint64_t definition_bytes = 0;  // Before compression.
    bool has_events = true;
  };
  struct Choice {
    std::vector<bool> keeps;  // By interval.
    uint64_t bytes = 0;
    bool lacks_landmarks = false;
  };

  Choice Choose(uint64_t most_bytes, uint64_t other_bytes) const;
  std::vector<Interval> CopyChosen(const Choice& choice, Storage& storage,
                                   ReplacementFile& replacement) const;

  uint64_t max_bytes_ = UINT64_MAX;
  RetainedEvents retained_events_;
  OverviewBuilder overview_;
  std::vector<Interval> intervals_{1};
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_WRITE_RETENTION_H_
