#ifndef VRAMTRACE_TRACE_FORMAT_WRITE_STORAGE_H_
#define VRAMTRACE_TRACE_FORMAT_WRITE_STORAGE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "trace_format/layout.h"
#include "trace_format/write/file.h"
#include "trace_format/write/replacement_file.h"
#include "trace_format/write/tail.h"

namespace vramtrace {

// Runs `file_calls` with the lock that guards a writer released.
using Unlocked = std::function<void(const std::function<void()>& file_calls)>;
inline void WithoutUnlocking(const std::function<void()>& file_calls) { file_calls(); }

// Places a trace's bytes on disk:
//
//   header | chunk | chunk | ... room for the next chunks ... | tail
//
// A chunk first waits in RAM, and is written later. Offsets count the chunks that wait as if they
// were in the file.
//
// Guarantees:
// - Whenever the process dies, the header describes whole chunks and whole records, and no event is
//   in both: bytes are written first, then one store commits them.
// - Only node-local files are mapped. Elsewhere the tail lives in a spool file (see SpoolPath).
// - A failure throws std::system_error, leaves the file readable, and can be tried again.
class Storage {
 public:
  // The file is made by Open.
  explicit Storage(std::string path, File::Opener if_forbidden = nullptr);
  // Takes over from a writer that is gone. Only AppendChunk and Close may follow.
  Storage(const std::string& path, const Header& header);

  // These make no system call.

  const std::string& path() const { return path_; }
  uint64_t size() const { return usable_end() + waiting_.size(); }  // Without the tail.
  size_t waiting_bytes() const { return waiting_.size(); }
  Tail& tail() { return tail_; }
  // Takes an encoded proto::Chunk.
  void AppendChunk(std::string_view chunk) { waiting_ += AsTraceField(chunk); }
  void SetLosses(int error, uint64_t lost_events) noexcept;

  // One thread at a time calls the rest. Open and SpoolCapacity need no lock.

  File& Open();
  // Nothing unless the tail lives in a spool, which this makes.
  std::optional<size_t> SpoolCapacity();

  // Writes the chunks that wait, and makes a tail of `capacity` bytes ready for Commit.
  void WriteChunks(size_t capacity, const Unlocked& unlocked);
  // Makes those chunks part of the trace, with `rows` as its tail. It makes no system call.
  void Commit(std::string_view rows);
  // Shows that commit to other nodes, which cannot see a spool.
  void PublishHeader(const Unlocked& unlocked);

  // Writes the chunks that wait and drops the tail, which leaves a file that is one proto::Trace.
  void Close(const Unlocked& unlocked);
  // Leaves nothing on the node, after a failure. Rows in a spool are lost.
  void Abandon(const Unlocked& unlocked) noexcept;

  bool has_tail_in_file() const { return tail_.is_mapped() && !spool_; }

  void Copy(uint64_t begin, uint64_t end, ReplacementFile& replacement);
  // The encoded proto::Chunk at `offset`, which is moved on to the next.
  std::string ReadChunk(uint64_t& offset);

  // These two replace all chunks with the ones that `fill` gives. Every row must be in a chunk.
  //
  // Renames a new file over the trace.
  void Rewrite(const std::function<void(ReplacementFile&)>& fill);
  // Needs no descriptor and no space. Overwrite must come before any other write.
  void RewriteInRam(const std::function<void(ReplacementFile&)>& fill);
  bool is_outdated() const { return is_outdated_; }
  // Replaces the file's contents in place.
  void Overwrite();

  // The file keeps this much space, whatever its size.
  void Reserve(uint64_t bytes);

 private:
  uint64_t usable_end() const { return is_outdated_ ? Header::kSize : header_.chunks_end; }
  void MoveTail(uint64_t chunks_end, size_t capacity, const Unlocked& unlocked);
  std::string Read(uint64_t offset, size_t size);
  void DropSpool();

  std::string path_;
  File::Opener if_forbidden_ = nullptr;
  std::optional<File> file_;
  bool has_header_ = false;
  bool is_safe_to_map_ = false;
  std::optional<File> spool_;
  size_t spool_capacity_ = 0;
  uint64_t reserved_bytes_ = 0;

  Header header_;  // As it is without a tail.
  Tail tail_;
  std::string waiting_;
  bool is_outdated_ = false;  // The chunks that wait replace those in the file.
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_WRITE_STORAGE_H_
