#ifndef VRAMTRACE_TRACE_FORMAT_INPUT_FILE_H_
#define VRAMTRACE_TRACE_FORMAT_INPUT_FILE_H_

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace vramtrace {

// A file read by offset. It is never mapped, because its writer may shorten it at any time.
class InputFile {
 public:
  // "-" is standard input. Input that cannot seek is first copied to a temporary file.
  static absl::StatusOr<InputFile> Open(const std::string& path);

  // Shorter than `size` where the file ends or cannot be read.
  std::string Read(uint64_t offset, size_t size) const;

  // Whether a live process has the file open as a trace's writer.
  bool IsLocked() const;

 private:
  struct Close {
    void operator()(FILE* file) const { (void)fclose(file); }
  };
  explicit InputFile(FILE* file) : file_(file) {}

  std::unique_ptr<FILE, Close> file_;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_INPUT_FILE_H_
