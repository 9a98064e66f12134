#include "tools/analysis/heap_layout.h"

#include <algorithm>
#include <utility>

#include "trace_format/sort_events.h"

namespace vramtrace {
namespace {

bool Continues(const Extent& run, const Event& page, const Catalog& catalog) {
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
  SortEvents(events, &Event::address);
  return events;
}

std::vector<Extent> LayOut(const Catalog& catalog, std::vector<const Event*> units,
                           std::vector<const Event*> blocks) {
  std::ranges::sort(units, {},
                    [](const Event* unit) { return std::pair(unit->address, ~unit->size); });
  if (!std::ranges::is_sorted(blocks, {}, &Event::address))
    std::ranges::sort(blocks, {}, &Event::address);
  std::vector<Extent> extents;
  for (const Event* unit : units) {
    if (unit->size == 0 || (!extents.empty() && unit->address < extents.back().end)) continue;
    if (extents.empty() || !Continues(extents.back(), *unit, catalog))
      extents.push_back({unit, unit->address, {}});
    extents.back().end += unit->size;
  }
  const size_t segments = extents.size();
  size_t at = 0;
  uint64_t taken_to = 0;
  for (const Event* block : blocks) {
    const uint64_t end = block->address + Extent::SpanOf(*block);
    while (at < segments && extents[at].end <= block->address) ++at;
    if (at < segments && std::max(taken_to, extents[at].first->address) <= block->address &&
        end <= extents[at].end) {
      extents[at].blocks.push_back(block);
      taken_to = end;
    } else {
      extents.push_back({block, end, {block}});
    }
  }
  std::ranges::stable_sort(extents, {}, [](const Extent& each) { return each.first->address; });
  return extents;
}

std::vector<Extent> LayOutPool(const Ledger& ledger, const Catalog& catalog, PoolIndex pool) {
  return LayOut(catalog, ByAddress(ledger, pool, {proto::SEGMENT_ADD, proto::MAP}),
                ByAddress(ledger, pool, {proto::ALLOC}));
}

std::optional<uint64_t> LargestHoleIn(const std::vector<Extent>& extents) {
  std::optional<uint64_t> largest;
  for (const Extent& extent : extents) {
    if (!extent.is_segment()) continue;
    extent.ForEachRange([&largest](uint64_t /*address*/, uint64_t size, const Event* block) {
      largest = std::max(largest.value_or(0), block == nullptr ? size : 0);
    });
  }
  return largest;
}

}  // namespace vramtrace
