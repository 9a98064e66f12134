#ifndef VRAMTRACE_TOOLS_ALLOCATORS_TORCH_SETTINGS_H_
#define VRAMTRACE_TOOLS_ALLOCATORS_TORCH_SETTINGS_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "trace_format/bytes.h"
#include "trace_format/trace.pb.h"

namespace vramtrace {

// The allocator options that a job was started with, such as "max_split_size_mb:64".
class TorchOptions {
 public:
  explicit TorchOptions(const proto::Process& process);
  explicit TorchOptions(std::string_view text);

  std::optional<std::string_view> Get(std::string_view key) const;
  const std::vector<std::string>& all() const { return options_; }
  TorchOptions With(std::string_view key, std::string_view value) const;
  std::string Text() const;

  // The one that the job's options came from, or else the one that every release reads.
  static std::string_view VariableIn(const proto::Process& process);

 private:
  std::vector<std::string> options_;
};

// How PyTorch's caching allocator sizes and separates its segments.
class TorchRules {
 public:
  static constexpr uint64_t kSmallSegment = 2 * kMiB;

  TorchRules() = default;
  explicit TorchRules(const TorchOptions& options);

  // Small and large requests never share a segment or a page.
  static bool IsSmallRequest(uint64_t size) { return size <= kMiB; }
  static bool IsSmallSegment(uint64_t size) { return size <= kSmallSegment; }

  // What the allocator asks of the device for a request that no hole serves.
  uint64_t SegmentFor(uint64_t request) const;
  // The most that an expandable segment grows by instead.
  uint64_t PagesFor(uint64_t request) const;
  uint64_t large_segment() const { return large_segment_; }

 private:
  uint64_t large_segment_ = 20 * kMiB;
};

// What PyTorch's allocator makes of its options.
struct TorchSettings {
  static constexpr uint64_t kSmallestBlock = 512;
  // Takes every option that it can, and returns what is wrong with the first that it cannot.
  absl::Status Read(const TorchOptions& options);

  uint64_t Rounded(uint64_t request) const;
  // Whether a block of `rounded` bytes leaves the rest of its hole free.
  bool Splits(uint64_t hole, uint64_t rounded) const {
    return TorchRules::IsSmallRequest(rounded) || expandable
               ? hole - rounded >= kSmallestBlock
               : rounded < max_split && hole - rounded > kMiB;
  }

  TorchRules rules;
  bool expandable = false;
  uint64_t max_split = UINT64_MAX;
  uint64_t max_unsplit_rounding = 20 * kMiB;
  double collection_threshold = 0;
  std::optional<double> fraction;
  std::array<uint64_t, 16> divisions{};  // For each power of two from 1 MiB.

  // This differs between releases.
  bool ties_go_to_older_segment = false;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ALLOCATORS_TORCH_SETTINGS_H_
