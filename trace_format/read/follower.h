#ifndef VRAMTRACE_TRACE_FORMAT_READ_FOLLOWER_H_
#define VRAMTRACE_TRACE_FORMAT_READ_FOLLOWER_H_

#include <sys/stat.h>

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "trace_format/layout.h"
#include "trace_format/read/batch_decoder.h"
#include "trace_format/read/input_file.h"

namespace vramtrace {

// Reads a trace as it grows, at a cost that follows what is new. TraceReader reads it as it stood.
class TraceFollower {
 public:
  using Consumer = std::function<void(std::span<const Event>)>;

  static absl::StatusOr<std::unique_ptr<TraceFollower>> Open(const std::string& path);

  // Hands over each new event once. The first call starts with the latest checkpoint's.
  void ReadNew(const Consumer& consume);

  // Whether the path now names another file or other chunks, for which a new follower is needed.
  bool IsReplaced() const;

  Catalog& catalog() { return catalog_; }
  Coverage coverage() const { return coverage_; }
  bool is_locked() const { return is_locked_; }  // By its writer, at the last ReadNew.
  uint64_t end_event() const { return next_event_; }

 private:
  using Counts = std::array<int, 4>;  // Of origins, frames, stacks and labels.

  // How much of the tail has been taken. All of it comes again, in the next chunks or tail.
  struct TailSoFar {
    uint64_t bytes = 0;
    uint64_t next_event = 0;
    Counts definitions{};  // From the start of the trace.
    Event last;            // The next row is a difference from it.
  };

  // What one call of ReadNew works with. Its buffers take megabytes, so followers share them.
  struct ReadContext {
    const Consumer& consume;
    BatchDecoder& decoder;
    std::vector<Event>& events;
  };

  TraceFollower(std::string path, InputFile file, const struct stat& status)
      : path_(std::move(path)), file_(std::move(file)), status_(status) {}

  uint64_t LastCheckpoint(uint64_t chunks_end) const;
  bool ReadChunks(uint64_t chunks_end, ReadContext& context);
  bool TakeChunk(const proto::Chunk& chunk, ReadContext& context);
  bool TakeDefinitions(proto::Batch& batch, Counts& position);
  bool TakeEvents(uint64_t first_event, ReadContext& context);
  void HandOverNew(uint64_t first_event, ReadContext& context);
  std::string BytesBeforeOffset() const;
  bool TakeRows(const std::string& rows, ReadContext& context);

  std::string path_;
  InputFile file_;  // Holding it keeps its inode's number from being reused.
  struct stat status_;
  Catalog catalog_;

  uint64_t offset_ = Header::kSize;
  uint64_t start_ = 0;  // The offset from which events are wanted.
  uint64_t next_event_ = 0;
  std::string bytes_before_offset_;  // They change if the file is rewritten in place.
  Counts in_catalog_{};
  Counts in_chunks_{};
  TailSoFar tail_;
  Coverage coverage_ = Coverage::kUnfinished;
  bool is_locked_ = false;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_READ_FOLLOWER_H_
