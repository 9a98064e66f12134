#ifndef VRAMTRACE_TRACE_FORMAT_WRITE_REPLACEMENT_FILE_H_
#define VRAMTRACE_TRACE_FORMAT_WRITE_REPLACEMENT_FILE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "trace_format/layout.h"
#include "trace_format/write/file.h"

namespace vramtrace {

// The chunks of a trace that is being rewritten. In a file, they take the trace's place in one
// step, so that a reader or a crash meets either the old trace or the new one.
class ReplacementFile {
 public:
  // In RAM.
  ReplacementFile() = default;
  // The file is removed unless it is installed.
  explicit ReplacementFile(std::string path)
      : file_(std::in_place, std::move(path), File::Mode::kCreate) {}
  ReplacementFile(const ReplacementFile&) = delete;
  ReplacementFile& operator=(const ReplacementFile&) = delete;
  ~ReplacementFile();

  // Takes chunks as they stand in a file, in pieces of any size.
  void Write(std::string_view bytes);
  // Takes an encoded proto::Chunk.
  void Append(std::string_view chunk) { Write(AsTraceField(chunk)); }
  uint64_t size() const { return size_; }

  // From here on, `trace` is the replacement file's file.
  void Install(const Header& header, File& trace);
  std::string TakeBytes() && { return std::move(bytes_); }

 private:
  std::optional<File> file_;
  std::string bytes_;
  uint64_t size_ = Header::kSize;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_WRITE_REPLACEMENT_FILE_H_
