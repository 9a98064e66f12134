#include "tools/analysis/heap_layout.h"

#include <algorithm>

namespace vramtrace {
namespace {

bool Continues(const PoolExtent& run, const Event& page, const Catalog& catalog) {
  const proto::Origin& before = catalog.origin(run.first->origin);
  const proto::Origin& after = catalog.origin(page.origin);
  return page.kind == proto::MAP && run.first->kind == proto::MAP && run.end == page.address &&
         run.first->size == page.size && before.stream() == after.stream() &&
         before.private_pool() == after.private_pool();
}

}  // namespace

std::vector<const Event*> ByAddress(const Ledger& ledger, PoolIndex pool,
                                    std::initializer_list<proto::Kind> kinds) {
  std::vector<const Event*> events;
  for (const proto::Kind kind : kinds) {
    for (const Event& event : ledger.live().Of(pool, kind)) events.push_back(&event);
  }
  std::ranges::sort(events, {}, &Event::address);
  return events;
}

std::vector<PoolExtent> LayOutPool(const Ledger& ledger, const Catalog& catalog, PoolIndex pool) {
  std::vector<PoolExtent> extents;
  for (const Event* unit : ByAddress(ledger, pool, {proto::SEGMENT_ADD, proto::MAP})) {
    if (extents.empty() || !Continues(extents.back(), *unit, catalog)) {
      extents.push_back({unit, unit->address, {}});
    }
    extents.back().end += unit->size;
  }
  const size_t segments = extents.size();
  size_t at = 0;
  uint64_t taken_to = 0;
  for (const Event* block : ByAddress(ledger, pool, {proto::ALLOC})) {
    const uint64_t end = block->address + block->held();
    while (at < segments && extents[at].end <= block->address) ++at;
    if (at < segments && std::max(taken_to, extents[at].first->address) <= block->address &&
        end <= extents[at].end) {
      extents[at].blocks.push_back(block);
      taken_to = end;
    } else {
      extents.push_back({block, end, {block}});
    }
  }
  std::ranges::stable_sort(extents, {}, [](const PoolExtent& each) { return each.first->address; });
  return extents;
}

std::optional<uint64_t> LargestHoleIn(const std::vector<PoolExtent>& extents) {
  std::optional<uint64_t> largest;
  for (const PoolExtent& extent : extents) {
    if (extent.first->kind == proto::ALLOC) continue;
    uint64_t start = extent.first->address;
    for (const Event* block : extent.blocks) {
      largest = std::max(largest.value_or(0), block->address - start);
      start = block->address + block->held();
    }
    largest = std::max(largest.value_or(0), extent.end - start);
  }
  return largest;
}

}  // namespace vramtrace
