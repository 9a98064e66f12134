#include "trace_format/write/storage.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <protozero/varint.hpp>
#include <system_error>
#include <utility>

#include "trace_format/bytes.h"

namespace vramtrace {
namespace {

constexpr uint64_t kPageSize = 4096;
constexpr uint64_t kMaxChunksEnd = uint64_t{1} << (64 - Header::kTailSizeBits);
constexpr size_t kLargestCapacityOnNode = 640 * kKiB;
// Data loaders need /dev/shm too. Eight ranks' spools take at most a tenth of what is free there.
constexpr uint64_t kFreeBytesPerSpoolByte = uint64_t{10} * 8 * 2;

uint64_t RoundUpToPage(uint64_t size) { return (size + kPageSize - 1) / kPageSize * kPageSize; }

}  // namespace

Storage::Storage(std::string path, File::Opener if_forbidden)
    : path_(std::move(path)), if_forbidden_(if_forbidden) {}

Storage::Storage(const std::string& path, const Header& header)
    : path_(path),
      file_(std::in_place, path, File::Mode::kExisting),
      has_header_(true),
      header_{.chunks_end = header.chunks_end, .lost_events = header.lost_events} {
  // The path may be another user's, who could have pointed it at any file since it was read.
  if (file_->Read(0, kMagic.size()) != kMagic) ThrowErrno(ESTALE);
}

void Storage::SetLosses(int error, uint64_t lost_events) noexcept {
  header_.stop_errno = error >= 0 && error < 128 ? error : EIO;
  header_.lost_events = lost_events;
  tail_.SetLosses(header_.stop_errno, lost_events);
}

File& Storage::Open() {
  File& file = file_ ? *file_ : file_.emplace(path_, File::Mode::kCreate, if_forbidden_);
  if (!has_header_) {
    is_safe_to_map_ = file.IsSafeToMap();
    file.Write(0, Header().Encode());
    has_header_ = true;
  }
  return file;
}

bool Storage::WasShortened() { return Open().size() < header_.chunks_end; }

size_t Storage::OpenSpool() {
  if (!spool_ && is_safe_to_map_) {
    spool_.emplace(SpoolPathBeside(path_), File::Mode::kCreate, if_forbidden_);
  }
  File& spool = spool_ ? *spool_ : spool_.emplace(SpoolPathOnNode(path_), File::Mode::kCreate);
  if (!tail_.is_mapped()) spool.Write(0, Header().Encode());
  if (is_safe_to_map_) return SIZE_MAX;
  if (spool_capacity_ == 0) {
    spool_capacity_ =
        std::clamp<size_t>(spool.FreeBytesOnDisk().value_or(UINT64_MAX) / kFreeBytesPerSpoolByte,
                           kPageSize, kLargestCapacityOnNode);
  }
  return spool_capacity_;
}

void Storage::Reserve(uint64_t bytes) {
  if (is_safe_to_map_ && bytes > reserved_bytes_) Open().Preallocate(0, bytes);
  reserved_bytes_ = bytes;
}

// The new place is clear of the old one, which is in use until the header points away from it.
void Storage::GrowTail(size_t capacity, const Unlocked& unlocked) {
  const uint64_t offset = RoundUpToPage(std::max<uint64_t>(Header::kSize, tail_.end_in_file()));
  Tail other;
  unlocked([&] {
    OpenSpool();
    if (spool_) other = Tail(*spool_, offset, capacity);
  });
  other.Restart(tail_.chunks_end(), tail_.rows());
  other.SetLosses(header_.stop_errno, header_.lost_events);
  std::swap(tail_, other);
  unlocked([&] { other = Tail(); });
}

// More chunks may come while the lock is released.
void Storage::WriteChunks(size_t capacity, const Unlocked& unlocked) {
  if (capacity > tail_.capacity()) GrowTail(capacity, unlocked);
  for (size_t written = 0; written < waiting_.size();) {
    if (size() >= kMaxChunksEnd) ThrowErrno(EFBIG);
    const std::string chunks = waiting_.substr(written);
    const uint64_t offset = header_.chunks_end + written;
    unlocked([&] { Open().Write(offset, chunks); });
    written += chunks.size();
  }
}

void Storage::Commit(std::string_view rows) {
  header_.chunks_end = size();
  waiting_ = std::string();
  tail_.Restart(header_.chunks_end, rows);
}

void Storage::PublishHeader(const Unlocked& unlocked) {
  const std::string header = header_.Encode();
  unlocked([&] { Open().Write(0, header); });
}

// The spool's header is then behind the trace's, which tells readers that its rows are in a chunk.
void Storage::CommitWithoutTail(const Unlocked& unlocked) {
  WriteChunks(0, unlocked);
  header_.chunks_end = size();
  waiting_ = std::string();
  PublishHeader(unlocked);
}

void Storage::Close(const Unlocked& unlocked) {
  CommitWithoutTail(unlocked);
  Tail last = std::exchange(tail_, Tail());
  unlocked([&] {
    last = Tail();
    Open().Truncate(header_.chunks_end);
    DropSpool();
    reserved_bytes_ = 0;
  });
}

void Storage::Abandon(const Unlocked& unlocked) noexcept try {
  bool has_chunks = false;
  unlocked([&] { has_chunks = has_header_ && !WasShortened(); });
  if (has_chunks) PublishHeader(unlocked);
  if (has_chunks && has_spool_beside()) return;
  unlocked([this] {
    if (file_ && !has_header_) unlink(path_.c_str());
    if (spool_) unlink(spool_->path().c_str());
  });
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the spool then stays.
}

// One that takes over from a writer has not opened the spool.
void Storage::DropSpool() {
  unlink(SpoolPathBeside(path_).c_str());
  unlink((spool_ ? spool_->path() : SpoolPathOnNode(path_)).c_str());
  spool_.reset();
}

std::string Storage::Read(uint64_t offset, size_t size, const Unlocked& unlocked) {
  const size_t in_file = std::min<uint64_t>(size, SaturatingSub(usable_end(), offset));
  std::string bytes;
  if (in_file != 0) unlocked([&] { bytes = Open().Read(offset, in_file); });
  return bytes.append(waiting_, SaturatingSub(offset, usable_end()), size - in_file);
}

void Storage::Copy(uint64_t begin, uint64_t end, ReplacementFile& replacement,
                   const Unlocked& unlocked) {
  for (; begin < end; begin += kPieceBytes) {
    replacement.Write(Read(begin, std::min(kPieceBytes, end - begin), unlocked), unlocked);
  }
}

std::string Storage::ReadChunk(uint64_t& offset, uint64_t end, const Unlocked& unlocked) {
  const std::string prefix = Read(offset, 1 + protozero::max_varint_length, unlocked);
  const char* position = prefix.data() + 1;
  const uint64_t length = protozero::decode_varint(&position, prefix.data() + prefix.size());
  offset += position - prefix.data();
  if (length > SaturatingSub(end, offset)) ThrowErrno(EIO);  // Someone has written over the file.
  std::string chunk = Read(offset, length, unlocked);
  offset += length;
  return chunk;
}

std::unique_ptr<ReplacementFile> Storage::NewDraft(uint64_t most_bytes, const Unlocked& unlocked) {
  std::unique_ptr<ReplacementFile> draft;
  unlocked([&] { draft = std::make_unique<ReplacementFile>(DraftPath(path_), most_bytes); });
  return draft;
}

void Storage::Replace(ReplacementFile& draft, uint64_t copied_end, const Unlocked& unlocked) {
  CommitWithoutTail(unlocked);
  // The spool has to be behind the new file too.
  if (tail_.is_mapped()) tail_.Restart(Header::kSize, {});
  Copy(copied_end, header_.chunks_end, draft, unlocked);
  Header header = header_;
  header.chunks_end = draft.size();
  unlocked([&] { draft.Install(header, Open()); });
  header_.chunks_end = header.chunks_end;
  reserved_bytes_ = 0;
}

void Storage::ReplaceInRam(std::string chunks) {
  waiting_ = std::move(chunks);
  is_outdated_ = true;
}

// What needs new space is written first, so that a refusal leaves the old chunks. A kill during
// the rest leaves an empty trace that says that recording stopped.
void Storage::Overwrite() {
  File& file = Open();
  const auto write_header = [&](uint64_t chunks_end, uint8_t stop_errno) {
    header_.chunks_end = chunks_end;
    Header header = header_;
    header.stop_errno = stop_errno;
    file.Write(0, header.Encode());
  };
  const uint64_t old_end = header_.chunks_end;
  write_header(old_end, ENOSPC);
  if (tail_.is_mapped()) tail_.Restart(Header::kSize, {});

  const std::string_view chunks = waiting_;
  const size_t in_old_space = std::min<uint64_t>(chunks.size(), old_end - Header::kSize);
  file.Write(Header::kSize + in_old_space, chunks.substr(in_old_space));
  write_header(Header::kSize, ENOSPC);
  file.Write(Header::kSize, chunks.substr(0, in_old_space));
  write_header(size(), header_.stop_errno);
  waiting_ = std::string();
  is_outdated_ = false;
  file.Truncate(std::max(header_.chunks_end, is_safe_to_map_ ? reserved_bytes_ : 0));
}

}  // namespace vramtrace
