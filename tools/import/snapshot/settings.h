#ifndef VRAMTRACE_TOOLS_IMPORT_SNAPSHOT_SETTINGS_H_
#define VRAMTRACE_TOOLS_IMPORT_SNAPSHOT_SETTINGS_H_

#include <array>
#include <cstdint>
#include <string>

#include "tools/import/snapshot/pickle.h"
#include "tools/replay/torch_rules.h"

namespace vramtrace::snapshot {

// The allocator's settings, and the sizes that follow from them. A history has requested sizes
// only.
class Settings {
 public:
  Settings() = default;
  Settings(const pickle::Document& document, pickle::Value record);

  // As PYTORCH_CUDA_ALLOC_CONF would give them.
  const std::string& text() const { return text_; }

  uint64_t Rounded(uint64_t request) const;
  // What a request of `rounded` bytes holds once it is put in a large segment's `hole`.
  uint64_t HeldIn(uint64_t hole, uint64_t rounded) const;
  uint64_t PageSize(bool is_small) const { return rules_.PagesFor(is_small ? 1 : kMiB + 1); }

 private:
  std::string text_;
  TorchRules rules_;
  uint64_t max_split_size_ = UINT64_MAX;
  std::array<uint64_t, 16> divisions_ = {};  // For requests from 1 MiB, 2 MiB, 4 MiB and so on.
};

}  // namespace vramtrace::snapshot

#endif  // VRAMTRACE_TOOLS_IMPORT_SNAPSHOT_SETTINGS_H_
