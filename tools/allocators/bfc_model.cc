#include "tools/allocators/bfc_model.h"

#include <algorithm>
#include <iterator>

namespace vramtrace {
namespace {

constexpr uint64_t kUnit = 256;
constexpr uint64_t kFirstRegion = 2 * kMiB;
constexpr uint64_t kMostPadding = 128 * kMiB;
// Keeps the doubling of regions from overflowing.
constexpr uint64_t kLargestRegion = uint64_t{1} << 62;

// The real one computes this in `float`, which shows in the sizes of its regions.
uint64_t BackedOff(uint64_t region) {
  const uint64_t smaller = RoundUp(static_cast<uint64_t>(static_cast<float>(region) * 0.9F), kUnit);
  return std::min(smaller, region - kUnit);
}

}  // namespace

Chunk* BfcModel::Allocate(const AllocRequest& ask) {
  const uint64_t size = RoundUp(std::max<uint64_t>(ask.size, 1), kUnit);
  Chunk* block = FindFree(size);
  if (block == nullptr) {
    if (!Extend(size) && !(ReleaseRegionsFor(size) && Extend(size))) return nullptr;
    block = FindFree(size);
  }
  free_.Erase(block);
  const uint64_t rest = block->size - size;
  if (settings_.carves_exactly && IsGap(block) ? rest != 0 : rest >= std::min(size, kMostPadding)) {
    free_.Insert(chunks_.Split(block, size));
  }
  block->state = Chunk::kInUse;
  return block;
}

Chunk* BfcModel::FindFree(uint64_t size) {
  Chunk* best = free_.AtLeast(size);
  for (Chunk* hole = best; hole != nullptr; hole = free_.After(hole)) {
    if (!IsGap(hole)) return hole;
  }
  return best;
}

bool BfcModel::Extend(uint64_t size) {
  const uint64_t available = std::min(below_limit(), kLargestRegion) / kUnit * kUnit;
  if (size > available) return false;
  if (next_region_ == 0) {
    const uint64_t limit = std::min(limit_.value_or(kLargestRegion), kLargestRegion);
    next_region_ = RoundUp(settings_.grows ? std::min(limit, kFirstRegion) : limit, kUnit);
  }
  const bool was_enough = size <= next_region_;
  while (next_region_ < size) next_region_ *= 2;
  uint64_t region = std::min(next_region_, available);
  while (!Take(region)) {
    region = BackedOff(region);
    if (region < size) return false;
  }
  if (was_enough) next_region_ = std::min(2 * next_region_, kLargestRegion);
  free_.Insert(chunks_.New({.address = device_.ReserveAddresses(region), .size = region}));
  return true;
}

bool BfcModel::ReleaseRegionsFor(uint64_t size) {
  if (!settings_.collects) return false;
  uint64_t releasable = 0;
  for (const Chunk* chunk : free_.All()) releasable += chunk->is_whole_segment() ? chunk->size : 0;
  if (releasable == 0 || SaturatingSub(size, releasable) > below_limit()) return false;
  ++retries_;
  EmptyCache(0);
  return true;
}

void BfcModel::EmptyCache(uint64_t /*private_pool*/) {
  if (!settings_.collects) return;
  for (Chunk* chunk : free_.All()) {
    if (!chunk->is_whole_segment()) continue;
    free_.Erase(chunk);
    ReleaseSegment(chunk);
  }
}

void BfcModel::Free(Chunk* block) {
  block->state = Chunk::kFree;
  free_.Insert(
      chunks_.Coalesce(block, [this](Chunk* other_process) { free_.Erase(other_process); }));
}

uint64_t BfcModel::LargestHole(const AllocRequest& /*ask*/) {
  const Chunk* largest = free_.Largest();
  return largest != nullptr ? largest->size : 0;
}

}  // namespace vramtrace
