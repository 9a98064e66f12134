#ifndef VRAMTRACE_TRACE_FORMAT_WRITE_TAIL_H_
#define VRAMTRACE_TRACE_FORMAT_WRITE_TAIL_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "trace_format/layout.h"
#include "trace_format/write/file.h"

namespace vramtrace {

// The mapped part of a spool: the header, and two halves that hold the newest rows in
// turn. The next rows are put into one half while the header still points at the other, so the
// process may die at any instruction. Only the constructor and the destructor make system calls.
class Tail {
 public:
  Tail() = default;
  // Maps two halves of `capacity` bytes at `offset`, and changes nothing in the file yet.
  Tail(File& file, uint64_t offset, size_t capacity);

  bool is_mapped() const { return header_ != nullptr; }
  size_t capacity() const { return capacity_; }
  uint64_t chunks_end() const { return chunks_end_; }
  uint64_t end_in_file() const { return offset_ + 2 * capacity_; }

  // Even a tail with no event has an opening, unless it stands empty for a new file.
  bool has_rows() const { return size_ != 0; }
  std::string_view rows() const { return {half_, size_}; }
  char* end() { return half_ + size_; }

  // Publishes `size` bytes that were written at end().
  void Commit(size_t size) {
    size_ += size;
    auto* word = reinterpret_cast<uint64_t*>(header_.get() + Header::kCommitAt);
    std::atomic_ref(*word).store(chunks_end_ << Header::kTailSizeBits | size_,
                                 std::memory_order_release);
  }
  // False if there is no room.
  bool Append(std::string_view bytes);

  // In one store, has the header say that the chunks end at `chunks_end` and that `rows` follow.
  void Restart(uint64_t chunks_end, std::string_view rows);

  void SetLosses(uint8_t stop_errno, uint64_t lost_events);

 private:
  Mapping header_;
  Mapping halves_;
  uint64_t offset_ = 0;
  size_t capacity_ = 0;
  char* half_ = nullptr;
  size_t size_ = 0;
  uint64_t chunks_end_ = Header::kSize;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_WRITE_TAIL_H_
