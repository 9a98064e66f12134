#ifndef VRAMTRACE_TOOLS_ALLOCATORS_TORCH_MODEL_H_
#define VRAMTRACE_TOOLS_ALLOCATORS_TORCH_MODEL_H_

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "tools/allocators/allocator_model.h"
#include "tools/allocators/free_chunks.h"
#include "tools/allocators/torch_settings.h"

namespace vramtrace {

// PyTorch's caching allocator on one device. docs/replay.md has its rules.
class TorchModel final : public AllocatorModel {
 public:
  // `synchronize` frees the blocks that only wait on a stream.
  TorchModel(ModelDevice& device, const TorchSettings& settings, uint64_t device_size,
             std::function<void()> synchronize)
      : AllocatorModel(device),
        settings_(settings),
        device_size_(device_size),
        synchronize_(std::move(synchronize)) {}

  Chunk* Allocate(const AllocRequest& ask) override;
  void Free(Chunk* block) override;
  void EmptyCache(uint64_t private_pool) override;
  uint64_t LargestHole(const AllocRequest& ask) override;
  void Retire(uint64_t private_pool) override { retired_.insert(private_pool); }
  void AdoptSegment(const AllocRequest& segment, uint64_t address, bool is_page) override;
  Chunk* AdoptBlock(uint64_t address, uint64_t size) override;

 private:
  // Blocks never leave their stream, their private pool or their class of size.
  struct BlockPool {
    uint32_t number = 0;
    uint64_t stream = 0;
    uint64_t private_pool = 0;
    bool is_small = false;
    FreeChunks free = {};
    std::map<uint64_t, Chunk*> unmapped = {};  // By address.

    bool is_collected() const { return private_pool == 0 && !is_small; }
  };

  BlockPool& BlockPoolOf(const AllocRequest& ask, bool is_small);
  void List(Chunk* chunk);
  void ReleaseWhole(Chunk* segment);
  Chunk* NewSegment(const BlockPool& block_pool, uint64_t address, uint64_t size,
                    Chunk::State state);

  Chunk* FindFree(BlockPool& block_pool, uint64_t size);
  Chunk* ServeMiss(BlockPool& block_pool, uint64_t size);
  Chunk* Grow(BlockPool& block_pool, uint64_t size);
  void CollectGarbage();
  bool ReleaseOversized(BlockPool& block_pool, uint64_t size);

  // In torch_model_expandable.cc.
  uint64_t PageOf(const BlockPool& block_pool) const;
  uint64_t SpanOf(const BlockPool& block_pool) const;
  Chunk* GrowExpandable(BlockPool& block_pool, uint64_t size);
  Chunk* MapStart(BlockPool& block_pool, Chunk* gap, uint64_t size);
  void UnmapPages(BlockPool& block_pool, Chunk* hole);
  Chunk* AdoptPage(BlockPool& block_pool, uint64_t address, uint64_t size);

  TorchSettings settings_;
  uint64_t device_size_;
  std::function<void()> synchronize_;
  std::deque<BlockPool> block_pools_;
  absl::flat_hash_map<std::tuple<uint64_t, uint64_t, bool>, BlockPool*> block_pool_of_;
  std::array<BlockPool*, 2> latest_block_pools_{};  // For large requests, and small ones.
  absl::flat_hash_set<uint64_t> retired_;
  uint64_t segments_made_ = 0;
  uint64_t searches_ = 0;                     // The clock by which free segments age.
  std::map<uint64_t, Chunk*> adopted_holes_;  // By address.
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ALLOCATORS_TORCH_MODEL_H_
