#include "trace_format/write/writer.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <protozero/pbf_writer.hpp>
#include <system_error>
#include <utility>

namespace vramtrace {
namespace {

// A file that is cut inside a compressed chunk loses that chunk, so chunks stay small next to what
// came before them.
constexpr size_t kFirstRowsLimit = 32 * kKiB;
constexpr size_t kLargestRowsLimit = kMiB;
constexpr size_t kLeastRowsLimit = kKiB;  // On a disk that is nearly full.

// Checkpoints take at most this share of the rows, however many blocks are live.
constexpr uint64_t kEventsPerCheckpointRow = 8;
constexpr uint64_t kMinEventsPerCheckpoint = uint64_t{1} << 16;
constexpr size_t kMaxCheckpointRows = kMaxBatchBytes / RowEncoder::kMaxRowBytes;
constexpr uint64_t kEventsToSettle = 4096;

// While the file cannot be written: how much may wait in RAM beyond what a drop in RAM kept, and
// how much when nothing can be dropped either.
constexpr uint64_t kMostWaitingBytes = 4 * kMiB;
constexpr uint64_t kMostStuckBytes = 8 * kMiB;
// Trying again takes at most a fiftieth of a thread's time.
constexpr int kPausePerAttempt = 50;
constexpr std::chrono::seconds kLongestPause(5);

}  // namespace

TraceWriter::TraceWriter(const std::string& path, const records::Process& process,
                         const Options& options)
    : options_(options),
      storage_(path, options.if_forbidden),
      disk_(options.max_bytes),
      rows_limit_(kFirstRowsLimit) {
  retention_.set_max_bytes(options.max_bytes);
  // Sealed at once, so that even a file whose tail is elsewhere says whose it is.
  next_tail_ = records::Encode(process);
  batch_.AddDefinition(next_tail_);
  retention_.CountDefinition(next_tail_.size());
  has_unsaved_ = true;
  Seal();
  FlushUnlessInsideJob();
}

void TraceWriter::CatchUp() {
  batch_.Add(backlog_);
  for (const Event& event : backlog_) {
    ledger_.Apply(event);
    retention_.Observe(event, ledger_);
    recurrences_.Observe(event);
  }
  backlog_.clear();
}

void TraceWriter::AddDefinition(std::string_view field) {
  const bool has_room = HasRoomInTail(field.size());
  if (!has_room && !is_behind_) Seal();
  batch_.AddDefinition(field);
  retention_.CountDefinition(field.size());
  if (has_room) {
    storage_.tail().Append(field);
    return;
  }
  AddBehind(field, field);
  if (next_tail_.size() > rows_limit_) Seal();
  FlushUnlessInsideJob();
}

void TraceWriter::AppendBehind(const Event& event) {
  if (!is_behind_ || next_tail_.size() + RowEncoder::kMaxRowBytes > rows_limit_) Seal();
  std::array<char, RowEncoder::kMaxRowBytes> row{};
  std::array<char, RowEncoder::kMaxRowBytes> old_row{};
  if (AddBehind({row.data(), rows_.WriteRow(event, row.data())},
                {old_row.data(), old_rows_.WriteRow(event, old_row.data())})) {
    return;
  }
  ++unsaved_events_;
  StateLosses();
}

// False if the record is in RAM alone.
bool TraceWriter::AddBehind(std::string_view for_next_tail, std::string_view for_old_tail) {
  next_tail_ += for_next_tail;
  is_old_tail_full_ = is_old_tail_full_ || !storage_.tail().Append(for_old_tail);
  has_unsaved_ |= is_old_tail_full_;
  return !is_old_tail_full_;
}

void TraceWriter::Seal() {
  const std::string_view rows = is_behind_ ? next_tail_ : storage_.tail().rows();
  if (rows.size() > opening_bytes_) {
    CatchUp();
    storage_.AppendChunk(batch_.Take(sealed_events_, rows));
    sealed_events_ = events_;
    CheckpointIfDue();
  }
  if (!is_behind_) old_rows_ = rows_;
  is_behind_ = true;
  rows_ = {};
  next_tail_.clear();
  protozero::pbf_writer(next_tail_).add_uint64(proto::Batch::kFirstEventFieldNumber, events_);
  opening_bytes_ = next_tail_.size();
}

void TraceWriter::CheckpointIfDue() {
  const size_t rows = live().size();
  const Interval& open = retention_.open_interval();
  const bool is_due = events_ - open.first_event >=
                          std::max(kMinEventsPerCheckpoint, rows * kEventsPerCheckpointRow) ||
                      storage_.size() - open.begin >=
                          std::max(retention_.max_chunk_bytes(), 3 * open.checkpoint_bytes);
  // A failure is judged by what follows it, so the two should lie in one interval.
  const bool can_wait =
      retention_.retained_events().HasOpenFailureSince(SaturatingSub(events_, kEventsToSettle));
  if (is_due && !can_wait && !finished_ && rows <= kMaxCheckpointRows) StartInterval();
}

// Every event must be in a chunk.
void TraceWriter::StartInterval() {
  const Interval& open = retention_.open_interval();
  if (storage_.size() == open.begin + open.checkpoint_bytes) return;
  if (live().size() > kMaxCheckpointRows) ThrowErrno(EFBIG);
  retention_.StartInterval(storage_, events_,
                           batch_.Checkpoint(events_, live().All()) + recurrences_.Encode());
}

void TraceWriter::RequestSync() {
  needs_sync_ = true;
  next_attempt_ = {};
  FlushUnlessInsideJob();
}

void TraceWriter::Finish(const records::Ending& ending) {
  WriteMetadata(ending);
  finished_ = true;
  Seal();
  is_old_tail_full_ = has_unsaved_ = true;
  next_attempt_ = {};
  FlushUnlessInsideJob();
}

TraceWriter::FlushNeed TraceWriter::NeedNow() const {
  if (error_ != 0) return Clock::now() >= next_attempt_ ? FlushNeed::kSoon : FlushNeed::kNone;
  if (has_unsaved_) return FlushNeed::kNow;
  return finished_ && !needs_sync_ ? FlushNeed::kNone : FlushNeed::kSoon;
}

void TraceWriter::FlushUnlessInsideJob() {
  if (!options_.is_inside_job) WriteOut(WithoutUnlocking);
}

int TraceWriter::Flush(const Unlocked& unlocked) {
  const Clock::time_point start = Clock::now();
  int error = 0;
  // Space that is refused lowers the budget, so a second attempt drops old events.
  for (int attempt = 0; attempt == 0 || (attempt == 1 && (error == ENOSPC || error == EDQUOT));
       ++attempt) {
    if (error == EDQUOT) disk_.NoteQuota(allowance_.held_bytes);
    try {
      WriteOut(unlocked);
      error = 0;
    } catch (const std::system_error& failure) {
      error = failure.code().value();
    }
  }
  error_ = error;
  StateLosses();
  if (error == 0) return 0;

  retention_.CancelDrop(unlocked);
  if (error == kShortened) ThrowErrno(error);
  disk_.ForgetQuota();
  try {
    if (storage_.waiting_bytes() > bytes_after_drop_ + kMostWaitingBytes) DropInRam();
  } catch (const std::system_error&) {
    if (storage_.waiting_bytes() > bytes_after_drop_ + kMostStuckBytes) throw;
  }
  const Clock::time_point end = Clock::now();
  next_attempt_ = end + std::min<Clock::duration>(kPausePerAttempt * (end - start), kLongestPause);
  return error;
}

void TraceWriter::WriteOut(const Unlocked& unlocked) {
  const bool syncs = std::exchange(needs_sync_, false);
  const bool needs_tail = !finished_;
  bool is_deleted = false;
  bool is_spool_deleted = false;
  size_t largest_capacity = 0;
  allowance_.bytes = options_.max_bytes;
  unlocked([&] {
    File& file = storage_.Open();
    if (storage_.WasShortened()) ThrowErrno(kShortened);
    is_deleted = syncs && file.IsDeleted();
    is_spool_deleted = storage_.IsSpoolDeleted() && (syncs || !file.IsDeleted());
    if (options_.is_inside_job) allowance_ = disk_.Measure(file);
    storage_.Reserve(allowance_.reserved_bytes);
    if (needs_tail) largest_capacity = storage_.OpenSpool();
  });
  if (finished_ || syncs) Seal();
  if (!is_behind_) return;

  if (is_deleted) RestoreDeletedFile(unlocked);
  KeepWithinAllowance(unlocked);
  if (storage_.is_outdated()) storage_.Overwrite();
  if (is_spool_deleted) {
    SealAndRetireTail();
    storage_.Close(unlocked);
  }
  if (storage_.waiting_bytes() == 0 && !storage_.tail().has_rows()) NoteChunksWritten();
  if (!finished_) return CommitWithTail(largest_capacity, unlocked);

  // Events that come while the lock is released ask for a flush of their own.
  error_ = 0;
  StateLosses();
  storage_.Close(unlocked);
  NoteChunksWritten();
  has_unsaved_ = next_tail_.size() > opening_bytes_ || storage_.waiting_bytes() != 0;
}

void TraceWriter::NoteChunksWritten() {
  written_events_ = sealed_events_;
  unsaved_events_ = events_ - sealed_events_;
}

// Until the next commit, a thread that adds a record waits for the flush.
void TraceWriter::SealAndRetireTail() {
  Seal();
  is_old_tail_full_ = true;
}

void TraceWriter::RestoreDeletedFile(const Unlocked& unlocked) {
  retention_.CancelDrop(unlocked);
  if (storage_.is_outdated()) storage_.Overwrite();
  const std::unique_ptr<ReplacementFile> draft = storage_.NewDraft(UINT64_MAX, unlocked);
  const uint64_t end = storage_.size();
  storage_.Copy(Header::kSize, end, *draft, unlocked);
  SealAndRetireTail();
  storage_.Replace(*draft, end, unlocked);
}

void TraceWriter::KeepWithinAllowance(const Unlocked& unlocked) {
  retention_.set_max_bytes(allowance_.bytes);
  if (!retention_.is_dropping() && !retention_.IsFull(storage_.size())) return;
  if (!TryToDropOnDisk(unlocked)) {
    retention_.CancelDrop(unlocked);
    DropInRam();
  }
  if (retention_.is_dropping()) return;
  // Where the budget has just fallen, the trace may keep the space that it has.
  if (storage_.size() > std::max(allowance_.bytes / 2, allowance_.held_bytes / 4 * 3)) {
    ThrowErrno(allowance_.error != 0 ? allowance_.error : EFBIG);
  }
}

// Does this flush's share of the drop. False if there can be no draft.
bool TraceWriter::TryToDropOnDisk(const Unlocked& unlocked) try {
  if (!allowance_.has_room_for_new_file || storage_.is_outdated()) return false;
  if (!retention_.is_dropping()) {
    Seal();
    StartInterval();
    if (!retention_.BeginDrop(storage_, unlocked)) return false;
  }
  if (retention_.ContinueDrop(storage_, finished_ || error_ != 0, unlocked)) {
    SealAndRetireTail();
    retention_.FinishDrop(storage_, unlocked);
  }
  return true;
} catch (const std::system_error&) {
  return false;
}

void TraceWriter::DropInRam() {
  SealAndRetireTail();
  StartInterval();
  retention_.DropInRam(storage_);
  bytes_after_drop_ = storage_.size();
}

void TraceWriter::CommitWithTail(size_t largest_capacity, const Unlocked& unlocked) {
  // The part of a tail beyond the limit takes rows until the flush, which may be many frees away.
  const size_t largest =
      std::clamp(retention_.max_chunk_bytes(), kLeastRowsLimit, kLargestRowsLimit);
  const size_t limit =
      std::min(largest, std::max<size_t>(std::bit_floor(events_ * 8), kFirstRowsLimit));
  const size_t wanted = std::min(largest_capacity, largest / 4 * 5);
  // The place of a smaller tail stays taken, so a tail grows only by much.
  const size_t present = storage_.tail().capacity();
  const size_t capacity = wanted >= 4 * present ? wanted : present;
  rows_limit_ = std::min(limit, capacity / 5 * 4);
  if (next_tail_.size() > rows_limit_) Seal();

  storage_.WriteChunks(capacity, unlocked);
  if (finished_) return;  // Another thread is exiting, and flushes next.
  storage_.Commit(next_tail_);
  is_behind_ = is_old_tail_full_ = has_unsaved_ = false;
  written_events_ = sealed_events_;
  unsaved_events_ = 0;
  bytes_after_drop_ = 0;
  error_ = 0;
  StateLosses();
  storage_.PublishHeader(unlocked);
}

// Without an error, an event that is in RAM alone is written before its hook returns.
void TraceWriter::StateLosses() noexcept {
  const int error = stop_error_ != 0 ? stop_error_ : error_;
  if (!storage_.tail().has_rows()) unsaved_events_ = events_ - written_events_;
  storage_.SetLosses(error, lost_events_ + (error != 0 ? unsaved_events_ : 0));
}

void TraceWriter::CountLostEvents(uint64_t count) noexcept {
  lost_events_ += count;
  StateLosses();
}

void TraceWriter::Stop(int error) noexcept {
  stop_error_ = error;
  StateLosses();
}

void TraceWriter::Abandon(const Unlocked& unlocked) noexcept {
  retention_.CancelDrop(unlocked);
  if (!storage_.has_spool_beside()) unsaved_events_ = events_ - written_events_;
  StateLosses();
  storage_.Abandon(unlocked);
}

}  // namespace vramtrace
