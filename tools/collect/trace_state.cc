#include "tools/collect/trace_state.h"

#include <cstring>
#include <utility>

#include "trace_format/read/committed_state.h"

namespace vramtrace {
namespace {

using Part = TraceSource::Part;

// Kept as bytes, so that a copy has the version and the counts of its original.
class RawHeader {
 public:
  RawHeader(TraceSource& trace, Part part)
      : bytes_(trace.Read(part, 0, Header::kSize)), header_(ParseHeader(bytes_)) {}

  bool is_valid() const { return header_.ok() && chunks_end() >= Header::kSize; }
  uint64_t chunks_end() const { return header_->chunks_end; }
  uint64_t tail_size() const { return header_->tail_size; }
  uint64_t tail_offset() const { return header_->tail_offset; }

  TraceState Closed() const { return {bytes_, chunks_end(), {}, false}; }

  // `tail` is shorter than `size` if the original is cut off, and the copy then reads as such.
  TraceState WithTail(std::string tail, uint64_t size) const {
    TraceState state{bytes_, chunks_end(), std::move(tail), true};
    const uint64_t commit = Header{.chunks_end = chunks_end(), .tail_size = size}.commit();
    std::memcpy(&state.header[Header::kCommitAt], &commit, sizeof commit);
    std::memcpy(&state.header[Header::kTailOffsetAt], &state.chunks_end, sizeof state.chunks_end);
    return state;
  }

 private:
  std::string bytes_;
  absl::StatusOr<Header> header_;
};

RawHeader ReadOwnHeader(TraceSource& trace) {
  RawHeader header(trace, Part::kTrace);
  if (!header.is_valid()) throw std::runtime_error("not a trace that this vramtrace can read");
  return header;
}

}  // namespace

TraceState ReadState(TraceSource& trace) {
  const RawHeader own = ReadOwnHeader(trace);
  const Part group = own.tail_offset() != 0 ? Part::kTrace : Part::kSpool;
  const RawHeader before = group == Part::kTrace ? own : RawHeader(trace, group);
  if (!before.is_valid()) return own.Closed();

  std::string tail = trace.Read(group, before.tail_offset(), before.tail_size());
  const RawHeader after = ReadOwnHeader(trace);
  const bool has_moved = group == Part::kTrace && after.tail_offset() != before.tail_offset();
  if (after.chunks_end() == before.chunks_end() && !has_moved)
    return before.WithTail(std::move(tail), before.tail_size());
  // The tail has become a chunk meanwhile. Trying again could go on for ever on a slow link.
  const bool has_ended = group == Part::kTrace && after.tail_offset() == 0;
  return has_ended ? after.Closed() : after.WithTail({}, 0);
}

}  // namespace vramtrace
