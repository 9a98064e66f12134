#ifndef VRAMTRACE_PRELOAD_STACKS_SOURCE_LINES_H_
#define VRAMTRACE_PRELOAD_STACKS_SOURCE_LINES_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace vramtrace::preload {

// The lines of a Python file, so that a trace explains itself on another machine.
class SourceFile {
 public:
  // Keeps no literal or comment that might hold a credential.
  explicit SourceFile(std::string_view source, uint32_t installed_at = 0);
  // It has no lines if the file cannot be read.
  static std::shared_ptr<const SourceFile> Read(const std::string& path);

  // Trimmed and shortened.
  std::string Line(uint32_t number) const;
  uint32_t line_count() const { return line_starts_.size() - 1; }
  uint32_t installed_at() const { return installed_at_; }  // As in proto::Frame.
  size_t bytes() const { return text_.size() + line_starts_.size() * sizeof(uint32_t); }

 private:
  std::string text_;
  std::vector<uint32_t> line_starts_;
  uint32_t installed_at_;
};

// By path.
using SourceFiles = std::map<std::string, std::shared_ptr<const SourceFile>>;

// Holds a few megabytes of files, and reads none itself.
class SourceCache {
 public:
  // From the cache, a notebook's cell or `at_hand`. Otherwise null, and `at_hand` gets a null entry
  // for the caller to fill.
  std::shared_ptr<const SourceFile> Find(const std::string& path, SourceFiles& at_hand);

 private:
  SourceFiles files_;
  size_t bytes_ = 0;
};

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_STACKS_SOURCE_LINES_H_
