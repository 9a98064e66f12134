// The part of the model that maps and unmaps the pages of expandable segments.
#include <algorithm>
#include <iterator>

#include "tools/allocators/torch_model.h"

namespace vramtrace {
namespace {

bool StartsRunOf(const Chunk* chunk, uint64_t size) {
  uint64_t run = 0;
  for (; run < size && chunk != nullptr && chunk->state != Chunk::kInUse; chunk = chunk->next) {
    run += chunk->size;
  }
  return run >= size;
}

}  // namespace

uint64_t TorchModel::PageOf(const BlockPool& block_pool) const {
  return block_pool.is_small ? TorchRules::kSmallSegment : settings_.rules.large_segment();
}

uint64_t TorchModel::SpanOf(const BlockPool& block_pool) const {
  return RoundUp(device_size_ + device_size_ / 8, PageOf(block_pool));
}

Chunk* TorchModel::GrowExpandable(BlockPool& block_pool, uint64_t size) {
  Chunk* run = nullptr;
  for (auto each = block_pool.unmapped.begin(); run == nullptr && each != block_pool.unmapped.end();
       ++each) {
    Chunk* gap = each->second;
    Chunk* start = IsIn(gap->previous, Chunk::kFree) ? gap->previous : gap;
    if (StartsRunOf(start, size)) run = start;
  }
  if (run == nullptr) {
    const uint64_t span = SpanOf(block_pool);
    if (size > span || RoundUp(size, PageOf(block_pool)) > device_.free()) return nullptr;
    run = NewSegment(block_pool, device_.ReserveAddresses(span), span, Chunk::kUnmapped);
  }
  // What was mapped before a refusal stays mapped.
  while (run->state == Chunk::kUnmapped || run->size < size) {
    Chunk* gap = run->state == Chunk::kUnmapped ? run : run->next;
    const uint64_t missing = size - (gap == run ? 0 : run->size);
    const uint64_t pages = std::min(gap->size, RoundUp(missing, PageOf(block_pool)));
    if (!Take(pages)) return nullptr;
    run = MapStart(block_pool, gap, pages);
    List(run);
  }
  block_pool.free.Erase(run);
  return run;
}

// Returns the hole that the new pages are part of, not yet listed.
Chunk* TorchModel::MapStart(BlockPool& block_pool, Chunk* gap, uint64_t size) {
  block_pool.unmapped.erase(gap->address);
  if (size < gap->size) block_pool.unmapped[gap->address + size] = chunks_.Split(gap, size);
  gap->state = Chunk::kFree;
  return chunks_.Coalesce(
      gap, [&block_pool](Chunk* other_process) { block_pool.free.Erase(other_process); });
}

void TorchModel::UnmapPages(BlockPool& block_pool, Chunk* hole) {
  const uint64_t page = PageOf(block_pool);
  const uint64_t before = (page - (hole->address - hole->segment_start) % page) % page;
  const uint64_t pages = SaturatingSub(hole->size, before) / page * page;
  if (pages == 0) return;
  block_pool.free.Erase(hole);
  if (before != 0) {
    hole = chunks_.Split(hole, before);
    List(hole->previous);
  }
  if (pages < hole->size) List(chunks_.Split(hole, pages));
  GiveBack(pages);
  hole->state = Chunk::kUnmapped;
  hole = chunks_.Coalesce(hole,
                          [&block_pool](Chunk* gap) { block_pool.unmapped.erase(gap->address); });
  if (hole->is_whole_segment()) {
    device_.FreeAddresses(hole->address, hole->size);
    chunks_.Delete(hole);
  } else {
    block_pool.unmapped[hole->address] = hole;
  }
}

// Pages come in order of address. The first of a segment is taken for its start.
Chunk* TorchModel::AdoptPage(BlockPool& block_pool, uint64_t address, uint64_t size) {
  Chunk* gap = block_pool.unmapped.empty() ? nullptr : std::prev(block_pool.unmapped.end())->second;
  if (gap == nullptr || address < gap->address || size > SaturatingSub(gap->end(), address)) {
    gap = NewSegment(block_pool, address, std::max(size, SpanOf(block_pool)), Chunk::kUnmapped);
  } else if (address != gap->address) {
    gap = chunks_.Split(gap, address - gap->address);
  }
  return MapStart(block_pool, gap, size);
}

}  // namespace vramtrace
