#include "trace_format/read/follower.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <protozero/pbf_reader.hpp>
#include <utility>

#include "trace_format/bytes.h"
#include "trace_format/read/committed_state.h"

namespace vramtrace {
namespace {

// The tail past its first `taken` bytes. It is empty if the writer sealed it meanwhile, since its
// bytes may then have been reused.
std::string RestOfTail(const InputFile& file, const Header& header, uint64_t taken) {
  const uint64_t size = SaturatingSub(header.tail_size, taken);
  if (size == 0) return {};
  std::string rows = file.Read(header.tail_offset + taken, size);
  const absl::StatusOr<Header> after = ReadHeader(file);
  const bool is_sound = after.ok() && after->chunks_end == header.chunks_end &&
                        after->tail_offset == header.tail_offset && rows.size() == size;
  return is_sound ? rows : std::string();
}

struct ChunkPlace {
  uint64_t begin;
  uint64_t end;
  bool is_checkpoint;
};

// From the first few bytes of the field at `offset`. Nothing if those are no chunk's.
std::optional<ChunkPlace> Locate(const InputFile& file, uint64_t offset) try {
  constexpr size_t kUpToContents = 4L * (1 + protozero::max_varint_length);
  const std::string head = file.Read(offset, kUpToContents);
  const char* at = head.data();
  const char* end = at + head.size();
  const uint64_t key = protozero::decode_varint(&at, end);
  const uint64_t size = protozero::decode_varint(&at, end);
  if (key >> 3 != proto::Trace::kChunksFieldNumber || size > 2 * kMaxBatchBytes)
    return std::nullopt;
  const uint64_t begin = offset + (at - head.data());
  protozero::pbf_reader fields(at, std::min<uint64_t>(size, end - at));
  while (fields.next() && fields.wire_type() == protozero::pbf_wire_type::varint) fields.skip();
  return ChunkPlace{begin, begin + size, fields.tag() == proto::Chunk::kCheckpointFieldNumber};
} catch (const protozero::exception&) {
  return std::nullopt;
}

}  // namespace

absl::StatusOr<std::unique_ptr<TraceFollower>> TraceFollower::Open(const std::string& path) {
  // Taken first: if the file is replaced in between, that only costs one more start.
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return absl::UnavailableError(std::strerror(errno));
  if (!S_ISREG(status.st_mode)) return absl::InvalidArgumentError("not a plain file");
  absl::StatusOr<InputFile> file = InputFile::Open(path);
  if (!file.ok()) return file.status();
  if (const absl::StatusOr<Header> header = ReadHeader(*file); !header.ok()) return header.status();
  return std::unique_ptr<TraceFollower>(new TraceFollower(path, *std::move(file), status));
}

bool TraceFollower::IsReplaced() const {
  struct stat now {};
  return stat(path_.c_str(), &now) == 0 &&
         (now.st_dev != status_.st_dev || now.st_ino != status_.st_ino ||
          BytesBeforeOffset() != bytes_before_offset_ ||
          (offset_ > Header::kSize &&
           ReadHeader(file_).value_or(Header{.chunks_end = offset_}).chunks_end < offset_));
}

std::string TraceFollower::BytesBeforeOffset() const {
  const uint64_t begin = std::max<uint64_t>(Header::kSize, SaturatingSub(offset_, 32));
  return file_.Read(begin, offset_ - begin);
}

void TraceFollower::ReadNew(const Consumer& consume) {
  if (coverage_ == Coverage::kFinished || coverage_ == Coverage::kDamaged) return;
  const bool is_locked = file_.IsLocked();
  const absl::StatusOr<Header> header = ReadHeader(file_);
  if (!header.ok()) {
    coverage_ = Coverage::kCutOff;
    return;
  }
  const std::optional<std::string> rows = NewRows(*header);
  if (offset_ == Header::kSize) start_ = LastCheckpoint(header->chunks_end);
  thread_local BatchDecoder decoder;
  thread_local std::vector<Event> events;
  Intake intake{consume, decoder, events};
  if (!ReadChunks(header->chunks_end, intake)) return;
  if (rows && !rows->empty() && !TakeRows(*rows, intake)) {
    coverage_ = Coverage::kDamaged;
  } else if (header->stop_errno != 0) {
    coverage_ = Coverage::kStopped;
  } else if (catalog_.ending()) {
    coverage_ = Coverage::kFinished;
  } else if (is_locked) {
    coverage_ = Coverage::kStillRunning;
  } else {
    coverage_ = rows ? Coverage::kUnfinished : Coverage::kTailElsewhere;
  }
}

// Nothing if the tail is on another node.
std::optional<std::string> TraceFollower::NewRows(const Header& header) const {
  const uint64_t taken = header.chunks_end == offset_ ? tail_.bytes : 0;
  if (header.tail_offset != 0) return RestOfTail(file_, header, taken);
  const std::optional<InputFile> spool = OpenSpool(path_);
  if (!spool) return std::nullopt;
  const absl::StatusOr<Header> spooled = ReadHeader(*spool);
  if (!spooled.ok()) return std::nullopt;
  return spooled->chunks_end == header.chunks_end ? RestOfTail(*spool, *spooled, taken) : "";
}

uint64_t TraceFollower::LastCheckpoint(uint64_t chunks_end) const {
  const uint64_t readable = std::min(chunks_end, file_.size());
  uint64_t last = 0;
  for (uint64_t offset = Header::kSize; offset < readable;) {
    const std::optional<ChunkPlace> place = Locate(file_, offset);
    if (!place || place->end > readable) break;
    if (place->is_checkpoint) last = offset;
    offset = place->end;
  }
  return last;
}

bool TraceFollower::ReadChunks(uint64_t chunks_end, Intake& intake) {
  proto::Chunk chunk;
  while (offset_ < chunks_end) {
    const std::optional<ChunkPlace> place = Locate(file_, offset_);
    // It may be a copy that is still arriving, so this is tried again.
    if (file_.size() < (place ? std::min(place->end, chunks_end) : chunks_end)) {
      coverage_ = Coverage::kCutOff;
      return false;
    }
    const bool is_needless = place && place->is_checkpoint && offset_ != start_;
    if (!place || place->end > chunks_end ||
        !(is_needless ||
          (chunk.ParseFromString(file_.Read(place->begin, place->end - place->begin)) &&
           TakeChunk(chunk, intake)))) {
      coverage_ = Coverage::kDamaged;
      return false;
    }
    offset_ = place->end;
    bytes_before_offset_ = BytesBeforeOffset();
  }
  return true;
}

bool TraceFollower::TakeChunk(const proto::Chunk& chunk, Intake& intake) {
  if (!chunk.checkpoint().empty()) {
    if (!intake.decoder.Expand(chunk.checkpoint()) ||
        !intake.decoder.Events(catalog_, 0, intake.events))
      return false;
    next_event_ = chunk.first_event();
    intake.consume(intake.events);
    return true;
  }
  const bool has_rows = !chunk.rows().empty();
  if (has_rows || !chunk.definitions().empty()) {
    const bool parsed = has_rows ? intake.decoder.ParseRows(chunk.rows())
                                 : intake.decoder.ParseCompressed(chunk.definitions());
    if (!parsed || !TakeDefinitions(intake.decoder.batch(), in_chunks_)) return false;
  }
  tail_ = {};
  if (offset_ < start_ || chunk.event_count() == 0) return true;
  return (has_rows || intake.decoder.Expand(chunk.events())) &&
         TakeEvents(chunk.first_event(), intake);
}

// Definitions are numbered by their order, so one that was taken from a tail must not count again.
bool TraceFollower::TakeDefinitions(proto::Batch& batch, Counts& position) {
  size_t type = 0;
  const auto drop_known = [&](auto* definitions) {
    const int count = definitions->size();
    definitions->DeleteSubrange(0, std::min(in_catalog_[type] - position[type], count));
    position[type] += count;
    in_catalog_[type] = std::max(in_catalog_[type], position[type]);
    ++type;
  };
  drop_known(batch.mutable_origins());
  drop_known(batch.mutable_frames());
  drop_known(batch.mutable_stacks());
  drop_known(batch.mutable_labels());
  return catalog_.Add(batch);
}

void TraceFollower::HandOverNew(uint64_t first_event, Intake& intake) {
  const auto fresh =
      std::span(intake.events)
          .subspan(std::min<uint64_t>(next_event_ - first_event, intake.events.size()));
  next_event_ += fresh.size();
  intake.consume(fresh);
}

bool TraceFollower::TakeEvents(uint64_t first_event, Intake& intake) {
  if (first_event > next_event_ || !intake.decoder.Events(catalog_, first_event, intake.events))
    return false;
  HandOverNew(first_event, intake);
  return true;
}

bool TraceFollower::TakeRows(const std::string& rows, Intake& intake) {
  if (!intake.decoder.ParseRows(rows)) return false;
  proto::Batch& batch = intake.decoder.batch();
  if (tail_.bytes == 0)
    tail_ = {.next_event = batch.first_event(), .definitions = in_chunks_, .last = {}};
  tail_.bytes += rows.size();
  if (tail_.next_event > next_event_ || !TakeDefinitions(batch, tail_.definitions) ||
      !intake.decoder.Events(catalog_, tail_.next_event, intake.events)) {
    return false;
  }
  for (Event& event : intake.events) {
    event.time_us += tail_.last.time_us;
    event.address += tail_.last.address;
  }
  if (!intake.events.empty()) tail_.last = intake.events.back();
  HandOverNew(std::exchange(tail_.next_event, tail_.next_event + intake.events.size()), intake);
  return true;
}

}  // namespace vramtrace
