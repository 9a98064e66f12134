#ifndef VRAMTRACE_TOOLS_ALLOCATORS_TORCH_SETTINGS_H_
#define VRAMTRACE_TOOLS_ALLOCATORS_TORCH_SETTINGS_H_

#include <array>
#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "tools/allocators/torch_rules.h"

namespace vramtrace {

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
