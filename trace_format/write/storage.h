#ifndef VRAMTRACE_TRACE_FORMAT_WRITE_STORAGE_H_
#define VRAMTRACE_TRACE_FORMAT_WRITE_STORAGE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "trace_format/bytes.h"
#include "trace_format/layout.h"
#include "trace_format/write/file.h"
#include "trace_format/write/replacement_file.h"
#include "trace_format/write/tail.h"
#include "trace_format/write/unlocked.h"

namespace vramtrace {

// Places a trace's bytes on disk:
//
//   the trace:  header | chunk | chunk | ...
//   its spool:  header | tail
//
// A chunk first waits in RAM, and is written later. Offsets count the chunks that wait as if they
// were in the file.
//
// Guarantees:
// - Whenever the process dies, the header describes whole chunks and whole records, and no event is
//   in both: bytes are written first, then one store commits them.
// - The trace is never mapped, so nothing that is done to it raises a signal.
// - A failure throws std::system_error, leaves the file readable, and can be tried again.
class Storage {
 public:
  static constexpr uint64_t kPieceBytes = 256 * kKiB;  // Copied at once.

  // The file is made by Open.
  explicit Storage(std::string path, File::Opener if_forbidden = nullptr);
  // Takes over from a writer that is gone. Only AppendChunk and Close may follow.
  Storage(const std::string& path, const Header& header);

  // These make no system call.

  const std::string& path() const { return path_; }
  uint64_t size() const { return usable_end() + waiting_.size(); }  // Without the tail.
  size_t waiting_bytes() const { return waiting_.size(); }
  Tail& tail() { return tail_; }
  bool has_spool_beside() const { return is_safe_to_map_ && tail_.has_rows(); }
  // Takes an encoded proto::Chunk.
  void AppendChunk(std::string_view chunk) { waiting_ += AsTraceField(chunk); }
  void SetLosses(int error, uint64_t lost_events) noexcept;

  // One thread at a time calls the rest. These four need no lock.

  File& Open();
  // Whether someone has taken chunks out of the file, which cannot be made good.
  bool WasShortened();
  // Makes the spool, and returns the greatest capacity that its tail may have.
  size_t OpenSpool();
  bool IsSpoolDeleted() { return spool_ && spool_->IsDeleted(); }

  // Writes the chunks that wait, and makes a tail of `capacity` bytes ready for Commit.
  void WriteChunks(size_t capacity, const Unlocked& unlocked);
  // Makes those chunks part of the trace, with `rows` as its tail. It makes no system call.
  void Commit(std::string_view rows);
  // Shows that commit to readers that lack the spool.
  void PublishHeader(const Unlocked& unlocked);

  // Writes the chunks that wait and drops the tail, which leaves a file that is one proto::Trace.
  void Close(const Unlocked& unlocked);
  // Leaves nothing on the node, after a failure. Rows in a spool there are lost.
  void Abandon(const Unlocked& unlocked) noexcept;

  void Copy(uint64_t begin, uint64_t end, ReplacementFile& replacement, const Unlocked& unlocked);
  // The encoded proto::Chunk at `offset`, which is moved on to the next. It ends by `end`.
  std::string ReadChunk(uint64_t& offset, uint64_t end, const Unlocked& unlocked);

  std::unique_ptr<ReplacementFile> NewDraft(uint64_t most_bytes, const Unlocked& unlocked);

  // For these two, every row must be in a chunk, and the tail must take no more.
  //
  // Adds the chunks from `copied_end` on to `draft`, and renames it over the trace.
  void Replace(ReplacementFile& draft, uint64_t copied_end, const Unlocked& unlocked);
  // Needs no descriptor and no space. Overwrite must come before any other write.
  void ReplaceInRam(std::string chunks);
  bool is_outdated() const { return is_outdated_; }
  // Replaces the file's contents in place.
  void Overwrite();

  // The file keeps this much space, whatever its size.
  void Reserve(uint64_t bytes);

 private:
  uint64_t usable_end() const { return is_outdated_ ? Header::kSize : header_.chunks_end; }
  void GrowTail(size_t capacity, const Unlocked& unlocked);
  void CommitWithoutTail(const Unlocked& unlocked);
  std::string Read(uint64_t offset, size_t size, const Unlocked& unlocked);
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
