#include "trace_format/write/tail.h"

#include <algorithm>
#include <cstring>
#include <string>

namespace vramtrace {

Tail::Tail(File& file, uint64_t offset, size_t capacity)
    : header_(file.Map(0, Header::kSize)),
      halves_(file.Map(offset, 2 * capacity)),
      offset_(offset),
      capacity_(capacity) {}

bool Tail::Append(std::string_view bytes) {
  if (half_ == nullptr || bytes.size() > capacity_ - size_) return false;
  std::ranges::copy(bytes, end());
  Commit(bytes.size());
  return true;
}

void Tail::Restart(uint64_t chunks_end, std::string_view rows) {
  const size_t start = half_ == halves_.get() ? capacity_ : 0;
  const std::string header =
      Header{.chunks_end = chunks_end, .tail_size = rows.size(), .tail_offset = offset_ + start}
          .Encode();
  half_ = halves_.get() + start;
  std::ranges::copy(rows, half_);
  size_ = rows.size();
  chunks_end_ = chunks_end;

  // One aligned vector covers the commit word and all of the offset but its highest byte.
  using Vector [[gnu::vector_size(16), gnu::may_alias]] = uint64_t;
  static_assert(Header::kCommitAt % sizeof(Vector) == 0 &&
                Header::kTailOffsetAt + 7 == Header::kCommitAt + sizeof(Vector));
  Vector both;
  std::memcpy(&both, &header[Header::kCommitAt], sizeof both);
  std::atomic_signal_fence(std::memory_order_release);
  *reinterpret_cast<volatile Vector*>(header_.get() + Header::kCommitAt) = both;
}

void Tail::SetLosses(uint8_t stop_errno, uint64_t lost_events) {
  if (!is_mapped()) return;
  header_.get()[Header::kStopErrnoAt] = static_cast<char>(stop_errno);
  std::memcpy(header_.get() + Header::kLostEventsAt, &lost_events, sizeof lost_events);
}

}  // namespace vramtrace
