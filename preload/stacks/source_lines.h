#ifndef VRAMTRACE_PRELOAD_STACKS_SOURCE_LINES_H_
#define VRAMTRACE_PRELOAD_STACKS_SOURCE_LINES_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

namespace vramtrace::preload {

// The text of source lines, so that a trace explains itself on another machine.
class SourceLines {
 public:
  // Trimmed, shortened and without secrets. Empty if the file cannot be read.
  std::string Get(const std::string& path, uint32_t line);

 private:
  struct File {
    std::string text;
    std::vector<uint32_t> line_starts;
  };

  const File& Load(const std::string& path);

  std::unordered_map<std::string, File> files_;
  size_t cached_bytes_ = 0;
};

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_STACKS_SOURCE_LINES_H_
