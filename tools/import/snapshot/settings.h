#ifndef VRAMTRACE_TOOLS_IMPORT_SNAPSHOT_SETTINGS_H_
#define VRAMTRACE_TOOLS_IMPORT_SNAPSHOT_SETTINGS_H_

#include <cstdint>
#include <string>

#include "tools/allocators/torch_settings.h"
#include "tools/import/snapshot/pickle.h"

namespace vramtrace::snapshot {

// The allocator's settings, and the sizes that follow from them. A history has requested sizes
// only.
class Settings {
 public:
  Settings() = default;
  Settings(const pickle::Document& document, pickle::Value record);

  // As PYTORCH_CUDA_ALLOC_CONF would give them.
  const std::string& text() const { return text_; }

  bool collects_garbage() const { return parsed_.collection_threshold != 0; }
  uint64_t Rounded(uint64_t request) const { return parsed_.Rounded(request); }
  // What a request of `rounded` bytes holds once it is put in a large segment's `hole`.
  uint64_t HeldIn(uint64_t hole, uint64_t rounded) const;
  uint64_t PageSize(bool is_small) const { return parsed_.rules.PagesFor(is_small ? 1 : kMiB + 1); }

 private:
  std::string text_;
  TorchSettings parsed_;
};

}  // namespace vramtrace::snapshot

#endif  // VRAMTRACE_TOOLS_IMPORT_SNAPSHOT_SETTINGS_H_
