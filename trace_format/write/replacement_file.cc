#include "trace_format/write/replacement_file.h"

#include <unistd.h>

#include <cerrno>

namespace vramtrace {

ReplacementFile::~ReplacementFile() {
  if (!file_) return;
  unlink(file_->path().c_str());
  file_->Discard();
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
  file_->Discard();
  file_.reset();
}

}  // namespace vramtrace
