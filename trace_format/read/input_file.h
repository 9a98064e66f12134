#ifndef VRAMTRACE_TRACE_FORMAT_READ_INPUT_FILE_H_
#define VRAMTRACE_TRACE_FORMAT_READ_INPUT_FILE_H_

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace vramtrace {

// A file read by offset. It is never mapped, because its writer may shorten it at any time.
class InputFile {
 public:
  // How much of any input Read can reach.
  static constexpr size_t kHeadBytes = size_t{1} << 16;

  // "-" is standard input. A trace that cannot seek is first copied to a temporary file. Of other
  // such input, which may be endless, only the head is.
  static absl::StatusOr<InputFile> Open(const std::string& path);

  // Shorter than `size` where the file ends or cannot be read.
  std::string Read(uint64_t offset, size_t size) const;

  // Goes through the whole input once, a piece at a time. Empty at the end. A piece is valid until
  // the next call.
  absl::StatusOr<std::string_view> Next();

  // Of a pipe, that is only what was copied.
  uint64_t size() const;

  // Whether a live process has the file open as a trace's writer.
  bool IsLocked() const;

 private:
  struct Close {
    void operator()(FILE* file) const { (void)fclose(file); }
  };
  explicit InputFile(FILE* file) : file_(file) {}

  std::unique_ptr<FILE, Close> file_;
  std::unique_ptr<FILE, Close> rest_;  // The pipe whose head is in `file_`.
  std::string piece_;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_READ_INPUT_FILE_H_
