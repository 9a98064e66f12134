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

uint64_t TorchModel::PageOf(const Queue& queue) const {
  return queue.is_small ? TorchRules::kSmallSegment : settings_.rules.large_segment();
}

uint64_t TorchModel::SpanOf(const Queue& queue) const {
  return RoundUp(device_size_ + device_size_ / 8, PageOf(queue));
}

Chunk* TorchModel::GrowExpandable(Queue& queue, uint64_t size) {
  Chunk* run = nullptr;
  for (auto each = queue.unmapped.begin(); run == nullptr && each != queue.unmapped.end(); ++each) {
    Chunk* gap = each->second;
    Chunk* start = IsIn(gap->previous, Chunk::kFree) ? gap->previous : gap;
    if (StartsRunOf(start, size)) run = start;
  }
  if (run == nullptr) {
    const uint64_t span = SpanOf(queue);
    if (size > span || RoundUp(size, PageOf(queue)) > device_.free()) return nullptr;
    run = NewSegment(queue, device_.ReserveAddresses(span), span, Chunk::kUnmapped);
  }
  // What was mapped before a refusal stays mapped.
  while (run->state == Chunk::kUnmapped || run->size < size) {
    Chunk* gap = run->state == Chunk::kUnmapped ? run : run->next;
    const uint64_t missing = size - (gap == run ? 0 : run->size);
    const uint64_t pages = std::min(gap->size, RoundUp(missing, PageOf(queue)));
    if (!Take(pages)) return nullptr;
    run = MapStart(queue, gap, pages);
    List(run);
  }
  queue.free.Erase(run);
  return run;
}

// Returns the hole that the new pages are part of, not yet listed.
Chunk* TorchModel::MapStart(Queue& queue, Chunk* gap, uint64_t size) {
  queue.unmapped.erase(gap->address);
  if (size < gap->size) queue.unmapped[gap->address + size] = chunks_.Split(gap, size);
  gap->state = Chunk::kFree;
  return chunks_.Coalesce(gap, [&queue](Chunk* neighbour) { queue.free.Erase(neighbour); });
}

void TorchModel::UnmapPages(Queue& queue, Chunk* hole) {
  const uint64_t page = PageOf(queue);
  const uint64_t before = (page - (hole->address - hole->segment_start) % page) % page;
  const uint64_t pages = Excess(hole->size, before) / page * page;
  if (pages == 0) return;
  queue.free.Erase(hole);
  if (before != 0) {
    hole = chunks_.Split(hole, before);
    List(hole->previous);
  }
  if (pages < hole->size) List(chunks_.Split(hole, pages));
  GiveBack(pages);
  hole->state = Chunk::kUnmapped;
  hole = chunks_.Coalesce(hole, [&queue](Chunk* gap) { queue.unmapped.erase(gap->address); });
  if (hole->is_whole_segment()) {
    device_.FreeAddresses(hole->address, hole->size);
    chunks_.Delete(hole);
  } else {
    queue.unmapped[hole->address] = hole;
  }
}

// Pages come in order of address. The first of a segment is taken for its start.
Chunk* TorchModel::AdoptPage(Queue& queue, uint64_t address, uint64_t size) {
  Chunk* gap = queue.unmapped.empty() ? nullptr : std::prev(queue.unmapped.end())->second;
  if (gap == nullptr || address < gap->address || size > Excess(gap->end(), address)) {
    gap = NewSegment(queue, address, std::max(size, SpanOf(queue)), Chunk::kUnmapped);
  } else if (address != gap->address) {
    gap = chunks_.Split(gap, address - gap->address);
  }
  return MapStart(queue, gap, size);
}

}  // namespace vramtrace
