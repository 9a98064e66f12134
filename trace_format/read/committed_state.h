#ifndef VRAMTRACE_TRACE_FORMAT_READ_COMMITTED_STATE_H_
#define VRAMTRACE_TRACE_FORMAT_READ_COMMITTED_STATE_H_

#include <functional>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "trace_format/layout.h"
#include "trace_format/read/input_file.h"

// How every reader, local or remote, gets a sound view of a trace that may still be written.
namespace vramtrace {

// Fails, with words for the user, unless this is a trace that we can read.
absl::StatusOr<Header> ParseHeader(const std::string& bytes);

// Nothing unless the trace has a spool beside it, or on this node.
std::optional<InputFile> OpenSpool(const std::string& trace_path);

// The parts of a trace that its writer changes in place, as they stood at one moment. The chunks
// before `header.chunks_end` do not change, so they can be read afterwards.
struct CommittedState {
  Header header;
  std::string header_bytes;
  bool has_tail = false;  // In the trace or in its spool.
  std::string tail = {};
  bool is_tail_cut_off = false;

  // For a trace whose chunks and tail were all valid.
  Coverage CoverageIf(bool has_ending, bool is_locked) const;
};

enum class TracePart : uint8_t { kTrace, kSpool };
// Gives less than `size` where the file ends, and nothing of a spool that is not there.
using ReadAt = std::function<std::string(TracePart part, uint64_t offset, uint64_t size)>;

// The start of a tail that the caller has already, and that `tail` is to leave out.
struct TailPrefix {
  uint64_t chunks_end = 0;
  uint64_t bytes = 0;
};

absl::StatusOr<CommittedState> ReadCommittedState(const ReadAt& read, TailPrefix known = {});
absl::StatusOr<CommittedState> ReadCommittedState(const InputFile& file, const std::string& path,
                                                  TailPrefix known = {});

struct ChunkPlace {
  uint64_t begin;  // Of the encoded proto::Chunk.
  uint64_t end;    // It may lie past the end of a file that is cut off.
  bool is_checkpoint;
};
// Nothing unless a chunk starts at `offset`.
std::optional<ChunkPlace> LocateChunk(const InputFile& file, uint64_t offset);

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_READ_COMMITTED_STATE_H_
