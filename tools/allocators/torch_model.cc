#include "tools/allocators/torch_model.h"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <vector>

namespace vramtrace {
namespace {

// No segment or page is smaller.
constexpr uint64_t kLeastToRelease = TorchRules::kSmallSegment;

// A hole at the end of an expandable segment counts as large as it could become.
uint64_t GrownSize(const Chunk* hole) {
  return hole->size + (IsIn(hole->next, Chunk::kUnmapped) ? hole->next->size : 0);
}

}  // namespace

TorchModel::BlockPool& TorchModel::BlockPoolOf(const AllocRequest& ask, bool is_small) {
  BlockPool*& block_pool = latest_block_pools_[is_small ? 1 : 0];
  if (block_pool != nullptr && block_pool->stream == ask.stream &&
      block_pool->private_pool == ask.private_pool)
    return *block_pool;
  BlockPool*& known = block_pool_of_[{ask.stream, ask.private_pool, is_small}];
  if (known == nullptr) {
    const auto number = static_cast<uint32_t>(block_pools_.size());
    known = &block_pools_.emplace_back(BlockPool{number, ask.stream, ask.private_pool, is_small});
  }
  block_pool = known;
  return *block_pool;
}

void TorchModel::List(Chunk* chunk) {
  chunk->freed_at = searches_;
  block_pools_[chunk->block_pool].free.Insert(chunk);
}

Chunk* TorchModel::NewSegment(const BlockPool& block_pool, uint64_t address, uint64_t size,
                              Chunk::State state) {
  return chunks_.New({.address = address,
                      .size = size,
                      .segment_start = address,
                      .precedence = settings_.ties_go_to_older_segment ? ++segments_made_ : 0,
                      .block_pool = block_pool.number,
                      .state = state});
}

Chunk* TorchModel::Allocate(const AllocRequest& ask) {
  const uint64_t size = settings_.Rounded(ask.size);
  BlockPool& block_pool = BlockPoolOf(ask, TorchRules::IsSmallRequest(size));
  Chunk* block = FindFree(block_pool, size);
  if (block == nullptr) block = ServeMiss(block_pool, size);
  if (block == nullptr) return nullptr;

  if (settings_.Splits(block->size, size)) List(chunks_.Split(block, size));
  block->state = Chunk::kInUse;
  return block;
}

void TorchModel::Free(Chunk* block) {
  FreeChunks& free = block_pools_[block->block_pool].free;
  block->state = Chunk::kFree;
  List(chunks_.Coalesce(block, [&free](Chunk* other_process) { free.Erase(other_process); }));
}

Chunk* TorchModel::FindFree(BlockPool& block_pool, uint64_t size) {
  searches_ += block_pool.is_collected() ? 1 : 0;
  Chunk* hole = block_pool.free.AtLeast(size);
  if (hole == nullptr) return nullptr;
  while (settings_.expandable && IsIn(hole->next, Chunk::kUnmapped)) {
    Chunk* next = block_pool.free.After(hole);
    if (next == nullptr || GrownSize(next) >= GrownSize(hole)) break;
    hole = next;
  }
  if (size < settings_.max_split ? hole->size >= settings_.max_split
                                 : hole->size - size >= settings_.max_unsplit_rounding) {
    return nullptr;
  }
  block_pool.free.Erase(hole);
  return hole;
}

Chunk* TorchModel::ServeMiss(BlockPool& block_pool, uint64_t size) {
  if (limit_ && settings_.collection_threshold > 0 && !settings_.expandable) CollectGarbage();
  Chunk* block = Grow(block_pool, size);
  if (block == nullptr && ReleaseOversized(block_pool, size)) block = Grow(block_pool, size);
  // A private pool is in use only during a capture or its like, when nothing may be released.
  if (block != nullptr || block_pool.private_pool != 0) return block;
  EmptyCache(0);
  ++retries_;
  return Grow(block_pool, size);
}

Chunk* TorchModel::Grow(BlockPool& block_pool, uint64_t size) {
  const uint64_t segment = settings_.rules.SegmentFor(size);
  if (segment > below_limit()) return nullptr;
  if (settings_.expandable) return GrowExpandable(block_pool, size);
  if (!Take(segment)) return nullptr;
  return NewSegment(block_pool, device_.ReserveAddresses(segment), segment, Chunk::kFree);
}

void TorchModel::ReleaseWhole(Chunk* segment) {
  block_pools_[segment->block_pool].free.Erase(segment);
  ReleaseSegment(segment);
}

void TorchModel::CollectGarbage() {
  const auto threshold = static_cast<uint64_t>(settings_.collection_threshold *
                                               static_cast<double>(limit_.value_or(0)));
  if (reserved_ <= threshold) return;
  std::vector<Chunk*> empty;
  for (const BlockPool& block_pool : block_pools_ | std::views::filter(&BlockPool::is_collected)) {
    std::ranges::copy_if(block_pool.free.All(kLeastToRelease), std::back_inserter(empty),
                         &Chunk::is_whole_segment);
  }
  while (reserved_ > threshold && !empty.empty()) {
    uint64_t total_age = 0;
    for (const Chunk* segment : empty) total_age += searches_ - segment->freed_at;
    std::erase_if(empty, [&, count = empty.size()](Chunk* segment) {
      const bool is_old = (searches_ - segment->freed_at) * count >= total_age;
      if (is_old) ReleaseWhole(segment);
      return is_old;
    });
  }
}

bool TorchModel::ReleaseOversized(BlockPool& block_pool, uint64_t size) {
  if (settings_.max_split == UINT64_MAX || settings_.expandable) return false;
  const uint64_t wanted = std::max(size, settings_.max_split);
  uint64_t released = 0;
  while (released < wanted) {
    Chunk* segment = block_pool.free.AtLeast(wanted);
    if (segment == nullptr) segment = block_pool.free.Largest();
    if (segment == nullptr || segment->size < settings_.max_split || !segment->is_whole_segment())
      break;
    released += segment->size;
    ReleaseWhole(segment);
  }
  return released >= wanted;
}

void TorchModel::EmptyCache(uint64_t private_pool) {
  if (private_pool == 0) synchronize_();
  for (BlockPool& block_pool : block_pools_) {
    const bool may_go = block_pool.private_pool == 0 || retired_.contains(block_pool.private_pool);
    if (!may_go || (private_pool != 0 && private_pool != block_pool.private_pool)) continue;
    for (Chunk* hole : block_pool.free.All(kLeastToRelease)) {
      if (hole->is_whole_segment()) {
        ReleaseWhole(hole);
      } else if (settings_.expandable) {
        UnmapPages(block_pool, hole);
      }
    }
  }
}

uint64_t TorchModel::LargestHole(const AllocRequest& ask) {
  BlockPool& block_pool = BlockPoolOf(ask, TorchRules::IsSmallRequest(ask.size));
  const Chunk* largest = block_pool.free.Largest();
  return largest != nullptr ? largest->size : 0;
}

void TorchModel::AdoptSegment(const AllocRequest& segment, uint64_t address, bool is_page) {
  device_.Charge(segment.size);
  reserved_ += segment.size;
  BlockPool& block_pool = BlockPoolOf(segment, TorchRules::IsSmallSegment(segment.size));
  Chunk* hole = is_page ? AdoptPage(block_pool, address, segment.size)
                        : NewSegment(block_pool, address, segment.size, Chunk::kFree);
  List(hole);
  adopted_holes_[hole->address] = hole;
}

Chunk* TorchModel::AdoptBlock(uint64_t address, uint64_t size) {
  auto entry = adopted_holes_.upper_bound(address);
  if (entry == adopted_holes_.begin() || size == 0) return nullptr;
  Chunk* block = (--entry)->second;
  if (size > SaturatingSub(block->end(), address)) return nullptr;
  block_pools_[block->block_pool].free.Erase(block);
  if (block->address == address) {
    adopted_holes_.erase(entry);
  } else {
    block = chunks_.Split(block, address - block->address);
    List(block->previous);
  }
  if (block->size != size) List(adopted_holes_[address + size] = chunks_.Split(block, size));
  block->state = Chunk::kInUse;
  return block;
}

}  // namespace vramtrace
