#include "trace_format/read/committed_state.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <protozero/pbf_reader.hpp>
#include <utility>

#include "absl/strings/str_cat.h"
#include "trace_format/bytes.h"
#include "trace_format/trace.pb.h"

namespace vramtrace {

absl::StatusOr<Header> ParseHeader(const std::string& bytes) {
  if (bytes.empty()) return absl::InvalidArgumentError("the file is empty");
  if (!bytes.starts_with(kMagic)) return absl::InvalidArgumentError("not a vramtrace trace");
  // A later version may change all that follows its number.
  proto::Trace trace;
  if (trace.ParseFromString(bytes.substr(0, kMagic.size() + 2)) &&
      trace.version() > kFormatVersion) {
    return absl::InvalidArgumentError(absl::StrCat("the trace has format version ", trace.version(),
                                                   " and this vramtrace reads up to ",
                                                   kFormatVersion, "; upgrade vramtrace"));
  }
  if (bytes.size() < Header::kSize || !trace.ParseFromString(bytes) || trace.version() == 0) {
    return absl::InvalidArgumentError("the trace's header is cut off or damaged");
  }
  return Header{.chunks_end = trace.commit() >> Header::kTailSizeBits,
                .tail_size = trace.commit() % (uint64_t{1} << Header::kTailSizeBits),
                .tail_offset = trace.tail_offset(),
                .lost_events = trace.lost_events(),
                .stop_errno = static_cast<uint8_t>(trace.stop_errno())};
}

std::optional<InputFile> OpenSpool(const std::string& trace_path) {
  // Anyone can create files where spools lie.
  const auto open_if_of = [](uid_t owner, const std::string& path) -> std::optional<InputFile> {
    struct stat status{};
    if (lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) ||
        (status.st_uid != owner && status.st_uid != geteuid())) {
      return std::nullopt;
    }
    absl::StatusOr<InputFile> spool = InputFile::Open(path);
    return spool.ok() ? std::optional(*std::move(spool)) : std::nullopt;
  };
  std::error_code is_missing;
  const std::string path = std::filesystem::canonical(trace_path, is_missing);
  struct stat trace{};
  if (is_missing || stat(path.c_str(), &trace) != 0) return std::nullopt;
  std::optional<InputFile> spool = open_if_of(trace.st_uid, SpoolPathBeside(path));
  return spool ? std::move(spool) : open_if_of(geteuid(), SpoolPathOnNode(path));
}

Coverage CommittedState::CoverageIf(bool has_ending, bool is_locked) const {
  if (header.stop_errno != 0) return Coverage::kStopped;
  if (has_ending) return Coverage::kFinished;
  if (!has_tail) return Coverage::kTailElsewhere;
  return is_locked ? Coverage::kStillRunning : Coverage::kUnfinished;
}

// A writer reuses a tail's bytes only after it has moved the header on, so a copy is sound if the
// header is the same afterwards.
absl::StatusOr<CommittedState> ReadCommittedState(const ReadAt& read, TailPrefix known) {
  const auto read_header = [&read](TracePart part) -> absl::StatusOr<CommittedState> {
    std::string bytes = read(part, 0, Header::kSize);
    const absl::StatusOr<Header> header = ParseHeader(bytes);
    if (!header.ok()) return header.status();
    return CommittedState{*header, std::move(bytes)};
  };
  // On a slow link the writer could overtake every attempt. The last does without the tail.
  constexpr int kAttempts = 4;
  for (int attempt = 1;; ++attempt) {
    absl::StatusOr<CommittedState> state = read_header(TracePart::kTrace);
    if (!state.ok()) return state;
    const TracePart part = state->header.tail_offset != 0 ? TracePart::kTrace : TracePart::kSpool;
    absl::StatusOr<CommittedState> with_tail =
        part == TracePart::kTrace ? state : read_header(part);
    if (!with_tail.ok()) return state;
    // A spool that was copied at another moment than its trace may follow chunks that it lacks.
    if (const uint64_t end = with_tail->header.chunks_end;
        end > state->header.chunks_end && read(TracePart::kTrace, end - 1, 1).empty()) {
      return state;
    }
    // If the trace's own header is ahead, the spooled tail is already a chunk.
    if (attempt == kAttempts || with_tail->header.chunks_end < state->header.chunks_end) {
      state->has_tail = true;
      state->header.tail_size = 0;
      return state;
    }
    const Header& header = with_tail->header;
    const uint64_t skipped = header.chunks_end == known.chunks_end ? known.bytes : 0;
    const uint64_t size = SaturatingSub(header.tail_size, skipped);
    with_tail->has_tail = true;
    if (size == 0) return with_tail;
    with_tail->tail = read(part, header.tail_offset + skipped, size);
    with_tail->is_tail_cut_off = with_tail->tail.size() < size;
    if (const auto after = read_header(part); after.ok() &&
                                              after->header.chunks_end == header.chunks_end &&
                                              after->header.tail_offset == header.tail_offset) {
      return with_tail;
    }
  }
}

absl::StatusOr<CommittedState> ReadCommittedState(const InputFile& file, const std::string& path,
                                                  TailPrefix known) {
  std::optional<InputFile> spool;
  const auto read = [&](TracePart part, uint64_t offset, uint64_t size) {
    if (part == TracePart::kTrace) return file.Read(offset, size);
    if (!spool) spool = OpenSpool(path);
    return spool ? spool->Read(offset, size) : std::string();
  };
  return ReadCommittedState(read, known);
}

// From the first few bytes of the field at `offset`. Nothing if those are no chunk's.
std::optional<ChunkPlace> LocateChunk(const InputFile& file, uint64_t offset) try {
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

}  // namespace vramtrace
