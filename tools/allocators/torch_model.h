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
#include "tools/allocators/free_chunks.h"
#include "tools/allocators/allocator_model.h"
#include "tools/allocators/torch_settings.h"

namespace vramtrace {

// PyTorch's caching allocator on one device. docs/replay.md has its rules.
class TorchModel final : public Model {
 public:
  // `synchronise` frees the blocks that only wait on a stream.
  TorchModel(ModelDevice& device, const TorchSettings& settings, uint64_t device_size,
             std::function<void()> synchronise)
      : Model(device),
        settings_(settings),
        device_size_(device_size),
        synchronise_(std::move(synchronise)) {}

  Chunk* Allocate(const Ask& ask) override;
  void Free(Chunk* block) override;
  void EmptyCache(uint64_t private_pool) override;
  uint64_t LargestHole(const Ask& ask) override;
  void Retire(uint64_t private_pool) override { retired_.insert(private_pool); }
  void AdoptSegment(const Ask& segment, uint64_t address, bool is_page) override;
  Chunk* AdoptBlock(uint64_t address, uint64_t size) override;

 private:
  // Blocks never leave their stream, their private pool or their class of size.
  struct Queue {
    uint32_t number = 0;
    uint64_t stream = 0;
    uint64_t private_pool = 0;
    bool is_small = false;
    FreeChunks free = {};
    std::map<uint64_t, Chunk*> unmapped = {};  // By address.

    bool is_collected() const { return private_pool == 0 && !is_small; }
  };

  Queue& QueueOf(const Ask& ask, bool is_small);
  void List(Chunk* chunk);
  void ReleaseWhole(Chunk* segment);
  Chunk* NewSegment(const Queue& queue, uint64_t address, uint64_t size, Chunk::State state);

  Chunk* FindFree(Queue& queue, uint64_t size);
  Chunk* ServeMiss(Queue& queue, uint64_t size);
  Chunk* Grow(Queue& queue, uint64_t size);
  void CollectGarbage();
  bool ReleaseOversized(Queue& queue, uint64_t size);

  // In torch_model_expandable.cc.
  uint64_t PageOf(const Queue& queue) const;
  uint64_t SpanOf(const Queue& queue) const;
  Chunk* GrowExpandable(Queue& queue, uint64_t size);
  Chunk* MapStart(Queue& queue, Chunk* gap, uint64_t size);
  void UnmapPages(Queue& queue, Chunk* hole);
  Chunk* AdoptPage(Queue& queue, uint64_t address, uint64_t size);

  TorchSettings settings_;
  uint64_t device_size_;
  std::function<void()> synchronise_;
  std::deque<Queue> queues_;
  absl::flat_hash_map<std::tuple<uint64_t, uint64_t, bool>, Queue*> queue_of_;
  std::array<Queue*, 2> latest_queues_{};  // For large requests, and small ones.
  absl::flat_hash_set<uint64_t> retired_;
  uint64_t segments_made_ = 0;
  uint64_t searches_ = 0;                     // The clock by which free segments age.
  std::map<uint64_t, Chunk*> adopted_holes_;  // By address.
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ALLOCATORS_TORCH_MODEL_H_
