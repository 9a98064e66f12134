#ifndef VRAMTRACE_TOOLS_ALLOCATORS_BFC_MODEL_H_
#define VRAMTRACE_TOOLS_ALLOCATORS_BFC_MODEL_H_

#include <cstdint>
#include <optional>

#include "tools/allocators/allocator_model.h"
#include "tools/allocators/free_chunks.h"

namespace vramtrace {

struct BfcSettings {
  bool grows = false;           // If not, it takes the whole of its limit at once.
  bool partitions = false;      // Holes are used before the untouched end, unless it grows.
  bool carves_exactly = false;  // From that end, as XLA does after JAX 0.11.
  bool collects = false;        // Empty regions are given back before a request is refused.
  // In place of the recorded limit.
  std::optional<double> fraction = std::nullopt;
  std::optional<uint64_t> limit = std::nullopt;
};

// XLA's best-fit allocator, which TensorFlow and JAX both use.
class BfcModel final : public AllocatorModel {
 public:
  BfcModel(ModelDevice& device, const BfcSettings& settings)
      : AllocatorModel(device), settings_(settings) {}

  Chunk* Allocate(const AllocRequest& ask) override;
  void Free(Chunk* block) override;
  void EmptyCache(uint64_t private_pool) override;
  uint64_t LargestHole(const AllocRequest& ask) override;

 private:
  bool IsGap(const Chunk* chunk) const {
    return settings_.partitions && !settings_.grows && chunk->next == nullptr;
  }
  Chunk* FindFree(uint64_t size);
  bool Extend(uint64_t size);
  bool ReleaseRegionsFor(uint64_t size);

  BfcSettings settings_;
  FreeChunks free_;
  uint64_t next_region_ = 0;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ALLOCATORS_BFC_MODEL_H_
