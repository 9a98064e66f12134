#ifndef VRAMTRACE_TRACE_FORMAT_WRITE_REPLACEMENT_FILE_H_
#define VRAMTRACE_TRACE_FORMAT_WRITE_REPLACEMENT_FILE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "trace_format/layout.h"
#include "trace_format/write/file.h"
#include "trace_format/write/unlocked.h"

namespace vramtrace {

// The chunks of a trace that is being rewritten. In a file, they take the trace's place in one
// step, so that a reader or a crash meets either the old trace or the new one.
class ReplacementFile {
 public:
  // In RAM.
  ReplacementFile() = default;
  // The file is removed unless it is installed. A write past `most_bytes` fails.
  ReplacementFile(std::string path, uint64_t most_bytes)
      : file_(std::in_place, std::move(path), File::Mode::kCreate), most_bytes_(most_bytes) {}
  ReplacementFile(const ReplacementFile&) = delete;
  ReplacementFile& operator=(const ReplacementFile&) = delete;
  ~ReplacementFile();

  // Takes chunks as they stand in a file, in pieces of any size.
  void Write(std::string_view bytes, const Unlocked& unlocked);
  uint64_t size() const { return size_; }

  // From here on, `trace` is the replacement file's file.
  void Install(const Header& header, File& trace);
  std::string TakeBytes() && { return std::move(bytes_); }

 private:
  std::optional<File> file_;
  uint64_t most_bytes_ = UINT64_MAX;
  std::string bytes_;
  uint64_t size_ = Header::kSize;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_WRITE_REPLACEMENT_FILE_H_
