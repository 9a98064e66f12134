#include "trace_format/write/replacement_file.h"

#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "trace_format/bytes.h"

namespace vramtrace {

ReplacementFile::~ReplacementFile() {
  if (file_ && !is_installed_) unlink(file_->path().c_str());
}

void ReplacementFile::Write(std::string_view bytes, const Unlocked& unlocked) {
  if (size_ + bytes.size() > most_bytes_) ThrowErrno(EFBIG);
  if (file_) {
    unlocked([this, bytes, &file = *file_] {
      // At a rename, ext4 writes out at once whatever has no place on the disk yet.
      file.Preallocate(size_, bytes.size());
      file.Write(size_, bytes);
    });
  } else {
    bytes_ += bytes;
  }
  size_ += bytes.size();
}

void ReplacementFile::Install(const Header& header, File& trace) {
  if (!file_) return;
  file_->Write(0, header.Encode());
  trace.ReplaceWith(*file_);
  is_installed_ = true;
}

bool ReplacementFile::ShrinkOld() noexcept try {
  constexpr uint64_t kBytesAtOnce = 4 * kMiB;
  // Whoever else has the file goes on reading it, and frees it in the end.
  if (!file_ || file_->size() <= kBytesAtOnce || !file_->IsOursAlone()) return false;
  file_->Truncate(file_->size() - kBytesAtOnce);
  return true;
} catch (const std::system_error&) {
  return false;
}

}  // namespace vramtrace
