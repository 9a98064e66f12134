// Where things lie in a trace file, and what the file is called.
#ifndef VRAMTRACE_TRACE_FORMAT_LAYOUT_H_
#define VRAMTRACE_TRACE_FORMAT_LAYOUT_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace vramtrace {

inline constexpr uint32_t kFormatVersion = 3;
inline constexpr std::string_view kTraceExtension = ".vramtrace";

// macOS leaves a `._NAME` beside each file that it copies.
inline bool IsMacMetadata(std::string_view name) { return name.starts_with("._"); }
inline bool IsTraceName(std::string_view name) {
  return name.ends_with(kTraceExtension) && !IsMacMetadata(name);
}

// Field 1 of proto::Trace as it stands in the file.
inline constexpr std::string_view kMagic = "\n\tvramtrace";

inline constexpr uint64_t kDefaultMaxTraceBytes = uint64_t{1} << 30;
inline constexpr uint64_t kLeastMaxTraceBytes = uint64_t{4} << 20;

// No compressed frame may expand beyond this.
inline constexpr size_t kMaxBatchBytes = size_t{256} << 20;

// Fields 1 to 6 of proto::Trace. Each has a fixed width, so it can be changed in place.
struct Header {
  static constexpr size_t kSize = 42;
  static constexpr size_t kStopErrnoAt = 14;
  static constexpr size_t kCommitAt = 16;  // Aligned, so that one store changes all of it.
  static constexpr size_t kTailOffsetAt = 25;
  static constexpr size_t kLostEventsAt = 34;
  static constexpr int kTailSizeBits = 24;

  uint64_t chunks_end = kSize;
  uint64_t tail_size = 0;
  uint64_t tail_offset = 0;
  uint64_t lost_events = 0;
  uint8_t stop_errno = 0;  // Below 128, to stay a one-byte varint.

  uint64_t commit() const { return chunks_end << kTailSizeBits | tail_size; }
  std::string Encode() const;
};

// An encoded proto::Chunk as it stands in the file.
std::string AsTraceField(std::string_view chunk);

// Where a trace is rewritten, to drop old events.
std::string DraftPath(std::string_view trace_path);

// A spool holds the tail of a trace that is being written. It is mapped, so shortening it would
// raise SIGBUS in the job: hence a hidden file, and not the trace. It lies beside the trace, or on
// the node where that folder is unsafe to map.
std::string SpoolPathBeside(std::string_view trace_path);
std::string SpoolPathOnNode(std::string_view trace_path);
// The inverse of SpoolPathBeside. Any other path is given back as it is.
std::string TracePathOf(std::string_view path);

// How much of its process's life a trace covers.
enum class Coverage : uint8_t {
  kFinished,       // All of it.
  kStillRunning,   // All of it so far.
  kUnfinished,     // Nobody closed the trace: the process was killed, or this is an early copy.
  kTailElsewhere,  // As kUnfinished, and the spool is not at hand.
  kStopped,        // The recorder could not write the newest events; see Header::stop_errno.
  kCutOff,         // The file is shorter than its header says.
  kDamaged,        // Invalid bytes ended the reading.
};

inline bool LacksNoEvent(Coverage coverage) {
  return coverage == Coverage::kFinished || coverage == Coverage::kStillRunning ||
         coverage == Coverage::kUnfinished;
}

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_LAYOUT_H_
