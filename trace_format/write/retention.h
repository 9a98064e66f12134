#ifndef VRAMTRACE_TRACE_FORMAT_WRITE_RETENTION_H_
#define VRAMTRACE_TRACE_FORMAT_WRITE_RETENTION_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "trace_format/write/compaction.h"
#include "trace_format/write/overview.h"
#include "trace_format/write/retained_events.h"
#include "trace_format/write/storage.h"

namespace vramtrace {

// Keeps a trace within its size by dropping old events, an interval at a time.
//
// The file grows to 9/16 of the size. While it grows by 1/16 more, that and 1/4 are copied into a
// draft, which then takes its place. So the two files and the spool together stay within the size.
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
  const Interval& open_interval() const { return intervals_.back(); }
  bool IsFull(uint64_t chunk_bytes) const;
  const RetainedEvents& retained_events() const { return retained_events_; }

  // Appends the encoded checkpoint.
  void StartInterval(Storage& storage, uint64_t first_event, std::string_view checkpoint);

  // A drop chooses among the intervals before the open one. The newest of them and that of the
  // latest failure are kept even if they take more than the quarter.

  // False if the draft would take more than the quarter, and a drop in RAM can do the work.
  bool BeginDrop(Storage& storage, const Unlocked& unlocked);
  bool is_dropping() const { return drop_ != nullptr; }
  // Copies the share that is due, or with `hurries` the rest. True once the draft lacks only the
  // newest chunks.
  bool ContinueDrop(Storage& storage, bool hurries, const Unlocked& unlocked);
  // As Storage::Replace.
  void FinishDrop(Storage& storage, const Unlocked& unlocked);
  void CancelDrop(const Unlocked& unlocked) noexcept;

  // For when there can be no draft. It keeps less, and holds the lock throughout.
  void DropInRam(Storage& storage);

 private:
  struct Choice {
    std::vector<Interval::Contents> keeps;  // By interval.
    uint64_t bytes = 0;
    bool lacks_landmarks = false;
  };
  struct Drop {
    Compaction compaction;
    uint64_t size_at_start;
    std::unique_ptr<ReplacementFile> draft = nullptr;
    uint64_t copied_end = 0;  // In the trace, once the compaction is done.
  };

  Choice Choose(uint64_t most_bytes) const;
  std::vector<size_t> SpreadCheckpoints(uint64_t most_bytes) const;
  std::string EncodeOverview(bool lacks_landmarks) const;
  Compaction CompactionOf(Choice choice) const;
  bool FitsInRam() const;
  void Renumber(const Compaction& compaction);

  uint64_t max_bytes_ = UINT64_MAX;
  RetainedEvents retained_events_;
  OverviewBuilder overview_;
  std::vector<Interval> intervals_{1};
  std::unique_ptr<Drop> drop_;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_WRITE_RETENTION_H_
