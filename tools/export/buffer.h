#ifndef VRAMTRACE_TOOLS_EXPORT_BUFFER_H_
#define VRAMTRACE_TOOLS_EXPORT_BUFFER_H_

#include <cstddef>
#include <cstring>
#include <string_view>
#include <vector>

#include "tools/base/byte_sink.h"

namespace vramtrace::exports {

// Gathers small records into large writes. Records are built in place, since there are millions.
class Buffer {
 public:
  explicit Buffer(const ByteSink& sink) : sink_(sink) {}

  // Where up to `bytes` more may be put. Then pass their end to Commit.
  char* Room(size_t bytes) {
    if (bytes > bytes_.size() - size_) [[unlikely]] {
      Flush();
      if (bytes > bytes_.size()) bytes_.resize(bytes);
    }
    return bytes_.data() + size_;
  }
  void Commit(const char* end) { size_ = end - bytes_.data(); }

  static char* Put(char* at, std::string_view text) {
    std::memcpy(at, text.data(), text.size());
    return at + text.size();
  }
  void Append(std::string_view text) { Commit(Put(Room(text.size()), text)); }

  void Flush() {
    sink_({bytes_.data(), size_});
    size_ = 0;
  }

 private:
  static constexpr size_t kUsualBytes = size_t{256} << 10;

  const ByteSink& sink_;
  std::vector<char> bytes_ = std::vector<char>(kUsualBytes);
  size_t size_ = 0;
};

}  // namespace vramtrace::exports

#endif  // VRAMTRACE_TOOLS_EXPORT_BUFFER_H_
