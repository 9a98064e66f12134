#ifndef VRAMTRACE_TRACE_FORMAT_WRITE_COMPACTION_H_
#define VRAMTRACE_TRACE_FORMAT_WRITE_COMPACTION_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "trace_format/write/replacement_file.h"
#include "trace_format/write/storage.h"

namespace vramtrace {

// A checkpoint and the chunks up to the next, so each can be replayed alone.
struct Interval {
  // Each includes those before it.
  enum Contents : uint8_t { kDefinitions, kCheckpoint, kEvents };

  uint64_t first_event = 0;
  uint64_t begin = Header::kSize;  // In the file.
  uint64_t end = 0;
  uint64_t checkpoint_bytes = 0;  // The first interval has none.
  uint64_t definition_bytes = 0;  // Before compression, while it has its events.
  Contents contents = kEvents;

  // What it takes with only these contents.
  uint64_t BytesOf(Contents kept) const;
};

// Copies what a drop keeps into a replacement file, a piece at a time, so that no flush takes long.
class Compaction {
 public:
  // `keeps` is by interval. `overview` is an encoded proto::Chunk.
  Compaction(std::vector<Interval> intervals, std::vector<Interval::Contents> keeps,
             std::string overview);

  // Of the trace, in all.
  uint64_t bytes_to_read() const;
  uint64_t bytes_read() const { return bytes_read_; }
  size_t interval_count() const { return old_.size(); }
  uint64_t end_in_trace() const { return old_.back().end; }

  // Goes on until it has read `bytes` in all. True once it is done.
  bool Advance(uint64_t bytes, Storage& storage, ReplacementFile& replacement,
               const Unlocked& unlocked);
  // As they lie in the replacement.
  const std::vector<Interval>& kept() const { return kept_; }

 private:
  void BeginInterval(uint64_t offset);
  void CopyPiece(Storage& storage, ReplacementFile& replacement, const Unlocked& unlocked);

  std::vector<Interval> old_;
  std::vector<Interval::Contents> keeps_;
  std::string overview_;  // Until it is written.
  std::vector<Interval> kept_;
  size_t current_ = 0;
  uint64_t offset_ = Header::kSize;
  uint64_t bytes_read_ = 0;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_WRITE_COMPACTION_H_
