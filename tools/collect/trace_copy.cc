#include "tools/collect/trace_copy.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <stdexcept>
#include <utility>

#include "absl/status/statusor.h"
#include "tools/collect/trace_source.h"
#include "trace_format/bytes.h"
#include "trace_format/layout.h"
#include "trace_format/write/file.h"

namespace vramtrace {
namespace {

namespace fs = std::filesystem;
using Part = TraceSource::Part;

uint64_t OverlapStart(uint64_t end) {
  return std::max<uint64_t>(SaturatingSub(end, 16 * kKiB), Header::kSize);
}

struct Mismatch : std::exception {};

// Returns where the source's chunks ended. The overlap comes in one stream with the new bytes, so
// that both are of the same file.
uint64_t Extend(TraceSource& source, uint64_t kept, uint64_t chunks_end, const fs::path& to,
                File& file, const OnProgress& on_progress) {
  uint64_t position = OverlapStart(kept);
  const std::string overlap = LocalTrace(to).Read(Part::kTrace, position, kept - position);
  std::string_view unmatched = overlap;
  if (position == chunks_end) return position;
  source.Stream(Part::kTrace, position, chunks_end - position, [&](std::string_view piece) {
    const size_t known = std::min(unmatched.size(), piece.size());
    if (!unmatched.starts_with(piece.substr(0, known))) throw Mismatch();
    unmatched.remove_prefix(known);
    file.Write(position + known, piece.substr(known));
    position += piece.size();
    on_progress(piece.size() - known, SaturatingSub(chunks_end, position));
  });
  if (!unmatched.empty()) throw Mismatch();
  return position;
}

}  // namespace

TraceState ReadState(TraceSource& trace) {
  absl::StatusOr<CommittedState> committed =
      ReadCommittedState(std::bind_front(&TraceSource::Read, &trace));
  if (!committed.ok() || committed->header.chunks_end < Header::kSize) {
    throw std::runtime_error("not a trace that this vramtrace can read");
  }
  TraceState state{std::move(committed->header_bytes), committed->header.chunks_end,
                   std::move(committed->tail), committed->has_tail};
  if (!state.is_open) return state;
  // The other bytes stay, so that the copy has the version and the counts of its original.
  const uint64_t commit = committed->header.commit();
  std::memcpy(&state.header[Header::kCommitAt], &commit, sizeof commit);
  std::memcpy(&state.header[Header::kTailOffsetAt], &state.chunks_end, sizeof state.chunks_end);
  return state;
}

uint64_t CopyTrace(TraceSource& source, const TraceState& state, const fs::path& to,
                   const OnProgress& on_progress) {
  File file(to, fs::exists(to) ? File::Mode::kExisting : File::Mode::kCreate);
  uint64_t kept = std::clamp<uint64_t>(fs::file_size(to), Header::kSize, state.chunks_end);
  uint64_t end = 0;
  try {
    file.Truncate(kept);
    end = Extend(source, kept, state.chunks_end, to, file, on_progress);
  } catch (const Mismatch&) {
    kept = Header::kSize;
    file.Truncate(kept);
    end = Extend(source, kept, state.chunks_end, to, file, on_progress);
  }
  if (end == state.chunks_end) {
    file.Write(end, state.tail);
    on_progress(state.tail.size(), 0);
  }
  file.Write(0, state.header);
  return kept - Header::kSize;
}

bool AgreeBefore(uint64_t end, TraceSource& one, TraceSource& other) {
  const uint64_t start = OverlapStart(end);
  const std::string bytes = one.Read(Part::kTrace, start, end - start);
  return bytes.size() == end - start && bytes == other.Read(Part::kTrace, start, end - start);
}

}  // namespace vramtrace
