#include "trace_format/writer.h"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <protozero/pbf_writer.hpp>
#include <system_error>

namespace vramtrace {
namespace {

// A file that is cut inside a compressed chunk loses that chunk, so chunks stay small next to what
// came before them.
constexpr size_t kMinTailBytes = size_t{32} << 10;
constexpr size_t kMaxTailBytes = size_t{1} << 20;

size_t TailCapacity(uint64_t events_so_far) {
  return std::clamp<size_t>(std::bit_floor(events_so_far * 8), kMinTailBytes, kMaxTailBytes);
}

// Checkpoints take at most this share of the rows, however many blocks are live.
constexpr uint64_t kEventsPerCheckpointRow = 8;
constexpr uint64_t kMinEventsPerCheckpoint = uint64_t{1} << 16;
constexpr size_t kMaxCheckpointRows = kMaxBatchBytes / RowEncoder::kMaxRowBytes;
constexpr uint64_t kEventsToSettle = 4096;

}  // namespace

TraceWriter::TraceWriter(const std::string& path, const define::Process& process,
                         uint64_t max_bytes)
    : storage_(path), retention_(max_bytes) {
  // Sealed at once, so that even a file whose tail is elsewhere says whose it is.
  const std::string field = define::Encode(process);
  batch_.AddDefinition(field);
  retention_.CountDefinition(field.size());
  storage_.AppendChunk(batch_.Take(0, field));
}

void TraceWriter::CatchUp() {
  batch_.Add(backlog_);
  for (const Event& event : backlog_) {
    ledger_.Apply(event);
    retention_.Observe(event, ledger_);
  }
  backlog_.clear();
}

void TraceWriter::AddDefinition(std::string_view field) {
  Reserve(field.size());
  batch_.AddDefinition(field);
  retention_.CountDefinition(field.size());
  CopyToTail(field);
}

void TraceWriter::OpenTail(size_t least_bytes) {
  Seal();
  CheckpointIfDue();
  std::string opening;
  protozero::pbf_writer(opening).add_uint64(proto::Batch::kFirstEventFieldNumber, events_);
  storage_.OpenTail(
      std::max(std::min(TailCapacity(events_), retention_.grain()), opening.size() + least_bytes));
  CopyToTail(opening);
}

void TraceWriter::CopyToTail(std::string_view bytes) {
  std::memcpy(storage_.tail_end(), bytes.data(), bytes.size());
  storage_.CommitToTail(bytes.size());
}

void TraceWriter::Seal() {
  const std::string_view rows = storage_.tail();
  if (rows.empty()) return;
  CatchUp();
  storage_.AppendChunk(batch_.Take(sealed_events_, rows));
  sealed_events_ = events_;
  rows_ = {};
}

void TraceWriter::CheckpointIfDue() {
  const size_t rows = live().size();
  const bool is_full = retention_.IsFull(storage_.size());
  const bool is_due = events_ - events_at_checkpoint_ >=
                          std::max(kMinEventsPerCheckpoint, rows * kEventsPerCheckpointRow) ||
                      storage_.size() - retention_.stretch_begin() >=
                          std::max(retention_.grain(), 3 * checkpoint_bytes_);
  // A failure is judged by what follows it, so the two should lie in one stretch.
  const bool can_wait =
      retention_.landmarks().HasOpenFailureSince(Excess(events_, kEventsToSettle));
  if (!is_full && (!is_due || can_wait || rows > kMaxCheckpointRows)) return;
  if (rows > kMaxCheckpointRows) throw std::system_error(EFBIG, std::generic_category());
  const std::string checkpoint = batch_.Checkpoint(events_, live().All());
  retention_.StartStretch(storage_, events_, checkpoint);
  events_at_checkpoint_ = events_;
  checkpoint_bytes_ = checkpoint.size();
}

void TraceWriter::Safeguard() {
  const bool is_deleted = storage_.IsDeleted();
  if (is_deleted || storage_.is_spooled()) Seal();
  if (!is_deleted) return;
  storage_.Rewrite([this](Draft& draft) { draft.Copy(Header::kSize, storage_.size()); });
}

void TraceWriter::Finish(const define::Ending& ending) {
  State(ending);
  SealAndTrim();
  finished_ = true;
}

void TraceWriter::SealAndTrim() {
  Seal();
  storage_.Trim();
}

}  // namespace vramtrace
