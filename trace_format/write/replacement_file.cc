#include "trace_format/write/replacement_file.h"

#include <unistd.h>

namespace vramtrace {

ReplacementFile::~ReplacementFile() {
  if (file_) unlink(file_->path().c_str());
}

void ReplacementFile::Write(std::string_view bytes) {
  if (file_) {
    file_->Write(size_, bytes);
  } else {
    bytes_ += bytes;
  }
  size_ += bytes.size();
}

void ReplacementFile::Install(const Header& header, File& trace) {
  if (!file_) return;
  file_->Write(0, header.Encode());
  trace.ReplaceWith(*file_);
  file_.reset();
}

}  // namespace vramtrace
