#ifndef VRAMTRACE_TRACE_FORMAT_WRITE_WRITER_H_
#define VRAMTRACE_TRACE_FORMAT_WRITE_WRITER_H_

#include <cerrno>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "trace_format/event.h"
#include "trace_format/ledger.h"
#include "trace_format/write/batch_encoder.h"
#include "trace_format/write/disk_budget.h"
#include "trace_format/write/records.h"
#include "trace_format/write/recurrence_counter.h"
#include "trace_format/write/retention.h"
#include "trace_format/write/row_encoder.h"
#include "trace_format/write/storage.h"

namespace vramtrace {

// Writes one trace. Adding a record makes no system call: it goes into the mapped tail, and so into
// the page cache. A tail that reaches its limit is sealed into a compressed chunk, which Flush then
// writes. Until it has, new rows go both into the rest of the old tail and into the next one, which
// waits in RAM.
//
// While the file cannot be written, chunks wait in RAM, old events are dropped there, and the
// header counts the events that the file lacks.
//
// The caller's lock guards every call. After an exception from any but Flush, only Stop and what
// follows it may be called.
class TraceWriter {
 public:
  struct Options {
    uint64_t max_bytes = UINT64_MAX;  // Old events are dropped to stay within it; see Retention.
    // The caller then calls Flush, and the trace also stays within its DiskBudget. Otherwise each
    // call flushes as needed, and throws std::system_error if it cannot.
    bool is_inside_job = false;
    File::Opener if_forbidden = nullptr;
  };

  enum class FlushNeed : uint8_t {
    kNone,
    kSoon,  // Every record is in the page cache.
    kNow,   // The newest are in RAM alone.
  };

  static constexpr int kShortened = ENODATA;

  TraceWriter(const std::string& path, const records::Process& process, const Options& options);

  OriginId Define(const records::Origin& origin) { return Numbered(origin, origins_); }
  FrameId Define(const records::Frame& frame) { return Numbered(frame, frames_); }
  StackId Define(const records::Stack& stack) { return Numbered(stack, stacks_); }
  LabelId Define(const records::Label& label) { return Numbered(label, labels_); }
  TensorId Define(const records::Tensor& tensor) { return Numbered(tensor, tensors_); }

  // For the definitions that have no number.
  template <typename Definition>
  void WriteMetadata(const Definition& definition) {
    AddDefinition(records::Encode(definition));
  }

  // Numbers the event. One that ends another and has no size gets that one's, or is left out if
  // that one was never seen. That takes longer, so callers that know the size give it.
  void Append(Event event);

  // Has the next Flush bring all events into a file of the trace's name, since the newest are in
  // its spool alone, and the file may have been deleted.
  void RequestSync();

  // Events may still follow, at a higher cost: other threads run on while a process exits.
  void Finish(const records::Ending& ending);

  FlushNeed flush_need() const { return is_behind_ || needs_sync_ ? NeedNow() : FlushNeed::kNone; }
  // Returns the errno that keeps records out of the file, or 0. One thread at a time may call it.
  // The lock stays held only while old events are dropped in RAM. Throws std::system_error with
  // kShortened if someone has shortened the file.
  int Flush(const Unlocked& unlocked);

  void CountLostEvents(uint64_t count) noexcept;
  // Gives up for good and leaves `error` in the header. Later events are only counted.
  void Stop(int error) noexcept;
  // For a process that exits after Stop, or after a Flush that failed.
  void Abandon(const Unlocked& unlocked) noexcept;

  uint64_t event_count() const { return events_; }
  const std::string& path() const { return storage_.path(); }
  const Ledger& ledger() {
    if (!backlog_.empty()) CatchUp();
    return ledger_;
  }
  const LiveSet& live() { return ledger().live(); }
  const PoolTable& pool_table() const { return pool_table_; }
  PoolIndex IndexOf(const records::Origin& origin) {
    return pool_table_.Of(origin.layer, origin.pool());
  }

 private:
  template <typename Definition>
  uint32_t Numbered(const Definition& definition, uint32_t& count) {
    WriteMetadata(definition);
    return ++count;
  }

  using Clock = std::chrono::steady_clock;

  void CatchUp();
  void AddDefinition(std::string_view field);
  bool HasRoomInTail(size_t bytes) {
    return !is_behind_ && storage_.tail().rows().size() + bytes <= rows_limit_;
  }
  void AppendBehind(const Event& event);
  bool AddBehind(std::string_view for_next_tail, std::string_view for_old_tail);
  void Seal();
  void CheckpointIfDue();
  void StartInterval();

  FlushNeed NeedNow() const;
  void FlushUnlessInsideJob();
  void WriteOut(const Unlocked& unlocked);
  void NoteChunksWritten();
  void SealAndRetireTail();
  void RestoreDeletedFile(const Unlocked& unlocked);
  bool TryToDropOnDisk(const Unlocked& unlocked);
  void DropInRam();
  void KeepWithinAllowance(const Unlocked& unlocked);
  void CommitWithTail(size_t largest_capacity, const Unlocked& unlocked);
  void StateLosses() noexcept;

  Options options_;
  Storage storage_;
  DiskBudget disk_;
  DiskBudget::Allowance allowance_;

  RowEncoder rows_;  // Of the newest tail.
  size_t rows_limit_;
  size_t opening_bytes_ = 0;
  bool is_behind_ = true;  // The newest tail is `next_tail_`, and not yet the mapped one.
  std::string next_tail_;
  RowEncoder old_rows_;  // Of the mapped tail meanwhile.
  bool is_old_tail_full_ = true;
  bool has_unsaved_ = false;

  bool needs_sync_ = false;
  int error_ = 0;  // Of the last flush.
  int stop_error_ = 0;
  Clock::time_point next_attempt_;
  uint64_t bytes_after_drop_ = 0;
  uint64_t lost_events_ = 0;
  uint64_t unsaved_events_ = 0;
  uint64_t written_events_ = 0;  // Those in the file's chunks.

  // In the tail, but not yet in the four below. Between two events a job runs enough code to empty
  // the caches, so these go faster many at a time.
  std::vector<Event> backlog_;
  BatchEncoder batch_;
  Ledger ledger_;
  Retention retention_;
  RecurrenceCounter recurrences_;
  PoolTable pool_table_;
  uint64_t events_ = 0;
  uint64_t sealed_events_ = 0;
  uint32_t origins_ = 0;
  uint32_t frames_ = 0;
  uint32_t stacks_ = 0;
  uint32_t labels_ = 0;
  uint32_t tensors_ = 0;
  bool finished_ = false;
};

[[gnu::always_inline]] inline void TraceWriter::Append(Event event) {
  constexpr size_t kMaxBacklog = size_t{1} << 15;
  constexpr size_t kBytesAhead = 256;
  if (const proto::Kind kind = KindEndedBy(event.kind);
      event.size == 0 && kind != proto::KIND_UNKNOWN) {
    const Event* ended = live().Find(event.pool_index, kind, event.address);
    if (ended == nullptr) return;
    event.size = ended->size;
  }
  Tail& tail = storage_.tail();
  const bool has_room = HasRoomInTail(RowEncoder::kMaxRowBytes);
  if (has_room) [[likely]] {
    tail.Commit(rows_.WriteRow(event, tail.end()));
  } else {
    AppendBehind(event);
  }
  event.index = events_++;
  backlog_.emplace_back() = event;
  // Allocators take locks all the time, and each of those waits for our stores to reach the cache.
  __builtin_prefetch(tail.end() + (has_room ? kBytesAhead : 0), 1);
  __builtin_prefetch(reinterpret_cast<const char*>(&backlog_.back()) + kBytesAhead, 1);
  if (backlog_.size() == kMaxBacklog) CatchUp();
  if (!has_room) FlushUnlessInsideJob();
}

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_WRITE_WRITER_H_
