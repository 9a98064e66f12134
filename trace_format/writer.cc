#include "trace_format/writer.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <protozero/pbf_writer.hpp>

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
constexpr size_t kMaxCheckpointRows = kMaxBatchBytes / BatchEncoder::kMaxRowBytes;

}  // namespace

TraceWriter::TraceWriter(const std::string& path, const define::Process& process) : storage_(path) {
  // Sealed at once, so that even a file whose tail is elsewhere says whose it is.
  const std::string field = define::Encode(process);
  batch_.AddDefinition(field);
  storage_.AppendChunk(batch_.Take(0, field));
}

void TraceWriter::Append(Event event) {
  event.index = events_;
  bool ended_one = false;
  Reserve(BatchEncoder::kMaxRowBytes);  // First, or a checkpoint would include this event.
  live_.Apply(event, [&](const Event& ended) {
    if (ended.kind != KindEndedBy(event.kind)) return;
    ended_one = true;
    event.size = ended.size;
  });
  if (!ended_one && KindEndedBy(event.kind) != proto::KIND_UNKNOWN) return;
  storage_.CommitToTail(batch_.Add(event, storage_.tail_end()));
  ++events_;
  if (finished_) {
    Seal();
    storage_.Trim();
  }
}

void TraceWriter::AddDefinition(std::string_view field) {
  Reserve(field.size());
  batch_.AddDefinition(field);
  CopyToTail(field);
}

void TraceWriter::Reserve(size_t bytes) {
  if (!storage_.tail().empty() && bytes <= storage_.tail_room()) [[likely]] {
    return;
  }
  Seal();
  CheckpointIfDue();
  std::string opening;
  protozero::pbf_writer(opening).add_uint64(proto::Batch::kFirstEventFieldNumber, events_);
  storage_.OpenTail(std::max(TailCapacity(events_), opening.size() + bytes));
  CopyToTail(opening);
}

void TraceWriter::CopyToTail(std::string_view bytes) {
  std::memcpy(storage_.tail_end(), bytes.data(), bytes.size());
  storage_.CommitToTail(bytes.size());
}

void TraceWriter::Seal() {
  const std::string_view rows = storage_.tail();
  if (rows.empty()) return;
  storage_.AppendChunk(batch_.Take(events_ - batch_.event_count(), rows));
}

void TraceWriter::CheckpointIfDue() {
  const size_t rows = live_.size();
  const uint64_t interval = std::max(kMinEventsPerCheckpoint, rows * kEventsPerCheckpointRow);
  if (events_ - events_at_checkpoint_ < interval || rows > kMaxCheckpointRows) return;
  storage_.AppendChunk(batch_.Checkpoint(events_, live_.All()));
  events_at_checkpoint_ = events_;
}

void TraceWriter::Finish(const define::Ending& ending) {
  State(ending);
  Seal();
  storage_.Trim();
  finished_ = true;
}

}  // namespace vramtrace
