#ifndef VRAMTRACE_TOOLS_REPLAY_TORCH_RULES_H_
#define VRAMTRACE_TOOLS_REPLAY_TORCH_RULES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/bytes.h"
#include "trace_format/catalog.h"

namespace vramtrace {

// The allocator options that a job was started with, such as "max_split_size_mb:64".
class TorchOptions {
 public:
  explicit TorchOptions(const proto::Process& process);

  std::optional<std::string_view> Get(std::string_view key) const;
  // "VARIABLE=options" for a shell, with `key` set and every other option kept.
  std::string AssignmentWith(std::string_view key, std::string_view value) const;

 private:
  std::string_view variable_ = "PYTORCH_CUDA_ALLOC_CONF";
  std::vector<std::string> options_;
};

// How PyTorch's caching allocator sizes and separates its segments.
class TorchRules {
 public:
  TorchRules() = default;
  explicit TorchRules(const TorchOptions& options);

  // Small and large requests never share a segment or a page.
  static bool IsSmallRequest(uint64_t size) { return size <= kMiB; }
  static bool IsSmallSegment(uint64_t size) { return size <= kSmallSegment; }

  // What the allocator asks of the device for a request that no hole serves.
  uint64_t SegmentFor(uint64_t request) const;
  // The most that an expandable segment grows by instead.
  uint64_t PagesFor(uint64_t request) const;

 private:
  static constexpr uint64_t kSmallSegment = 2 * kMiB;

  uint64_t large_segment_ = 20 * kMiB;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_REPLAY_TORCH_RULES_H_
