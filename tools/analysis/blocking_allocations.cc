#include "tools/analysis/blocking_allocations.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <span>
#include <utility>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "tools/analysis/heap_layout.h"

namespace vramtrace {
namespace {

using Blocks = std::span<const Event* const>;

// A range of addresses, with the blocks that reach into it.
struct Region {
  uint64_t start = 0;
  uint64_t end = 0;
  Blocks blocks;
  uint64_t free_bytes = 0;
  uint64_t live_bytes = 0;  // Whole blocks, since that is what clearing the region costs.

  uint64_t size() const { return end - start; }
};

uint64_t EndOf(const Event* block) { return block->address + block->held(); }

Region RegionOf(Blocks all, uint64_t start, uint64_t end) {
  const auto first = std::ranges::upper_bound(all, start, {}, EndOf);
  const auto last = std::ranges::lower_bound(first, all.end(), end, {}, &Event::address);
  Region region{.start = start, .end = end, .blocks = {first, last}, .free_bytes = end - start};
  for (const Event* block : region.blocks) {
    region.free_bytes -= std::min(EndOf(block), end) - std::max(block->address, start);
    region.live_bytes += block->held();
  }
  return region;
}

// Emptiest first.
std::vector<Region> ReleasableRegions(Blocks units, Blocks blocks, const FailedRequest& request) {
  std::vector<Region> regions;
  for (const Event* unit : units) {
    if (request.CanRelease(*unit) && unit->size != 0) {
      regions.push_back(RegionOf(blocks, unit->address, unit->address + unit->size));
    }
  }
  std::ranges::stable_sort(regions, {}, [](const Region& region) {
    return static_cast<double>(region.live_bytes) / static_cast<double>(region.size());
  });
  return regions;
}

// How many of `regions` must go for a new segment to fit; nothing if all of them are too few.
std::optional<size_t> CountToRelease(const std::vector<Region>& regions,
                                     const FailedRequest& request) {
  uint64_t room = request.headroom();
  size_t count = 0;
  while (room < request.needed() && count < regions.size()) room += regions[count++].size();
  return room >= request.needed() ? std::optional(count) : std::nullopt;
}

std::optional<Region> CheapestRun(Blocks units, Blocks all, const FailedRequest& request) {
  const uint64_t length = request.size();
  std::optional<Region> best;
  for (const Extent& extent : LayOut(request.catalog(), {units.begin(), units.end()}, {})) {
    if (!request.CanUseHolesIn(*extent.first)) continue;
    const Region segment = RegionOf(all, extent.first->address, extent.end);
    const Blocks blocks = segment.blocks;
    // Freeing blocks [first, last) opens a hole up to the blocks on either side.
    uint64_t live = 0;
    for (size_t first = 0, last = 0; first < blocks.size(); live -= blocks[first++]->held()) {
      const uint64_t start = first == 0 ? segment.start : EndOf(blocks[first - 1]);
      const auto end = [&] { return last == blocks.size() ? segment.end : blocks[last]->address; };
      while (last < blocks.size() && (last == first || end() - start < length)) {
        live += blocks[last++]->held();
      }
      if (end() - start >= length && (!best || live < best->live_bytes)) {
        best = {start, end(), blocks.subspan(first, last - first), end() - start - live, live};
      }
    }
  }
  return best;
}

std::vector<Region> RegionsToClear(Blocks units, Blocks blocks, const FailedRequest& request) {
  std::vector<Region> regions = ReleasableRegions(units, blocks, request);
  const std::optional<size_t> enough = CountToRelease(regions, request);
  const auto is_mostly_free = [](const Region& region) {
    return region.free_bytes > region.live_bytes;
  };

  // Segments that are already empty are enough for a request that the pool never saw.
  if (enough && (*enough == 0 || regions[*enough - 1].blocks.empty())) return {};
  if (enough &&
      std::all_of(regions.begin(), regions.begin() + std::ptrdiff_t(*enough), is_mostly_free)) {
    std::erase_if(regions, std::not_fn(is_mostly_free));
    return regions;
  }
  if (request.knows_streams() || !enough) {
    const auto run = CheapestRun(units, blocks, request);
    if (run && run->free_bytes != 0) return {*run};
  }
  regions.resize(enough.value_or(0));
  return regions;
}

}  // namespace

std::vector<BlockingGroup> FindBlockingAllocations(const Ledger& ledger,
                                                   const FailedRequest& request,
                                                   SiteResolver& sites) {
  const auto units = ByAddress(ledger, request.pool(), {proto::SEGMENT_ADD, proto::MAP});
  const auto blocks = ByAddress(ledger, request.pool(), {proto::ALLOC});

  struct Line {
    absl::btree_map<uint64_t, const Event*> blockers;  // By event number.
    uint64_t unusable_bytes = 0;
  };
  absl::btree_map<size_t, Line> lines;
  for (const Region& region : RegionsToClear(units, blocks, request)) {
    absl::btree_set<size_t> blocking;
    for (const Event* block : region.blocks) {
      const size_t line = sites.GroupOf(block->stack);
      lines[line].blockers[block->index] = block;
      blocking.insert(line);
    }
    for (const size_t line : blocking)
      lines[line].unusable_bytes += region.free_bytes / blocking.size();
  }

  std::vector<BlockingGroup> groups;
  for (const auto& [number, line] : lines) {
    BlockingGroup& group = groups.emplace_back();
    group.site = sites.Describe(line.blockers.begin()->second->stack);
    group.unusable_bytes = line.unusable_bytes;
    for (const auto& [index, blocker] : line.blockers) {
      group.blocks.push_back({blocker->address, blocker->size, EventTime::Of(*blocker)});
      group.bytes += blocker->size;
      group.in_private_pool |= request.IsInPrivatePool(*blocker);
    }
  }
  // Among equals, the line that has been in the way for longest is the likelier culprit.
  std::ranges::sort(groups, {}, [](const BlockingGroup& group) {
    return std::pair(~group.unusable_bytes,
                     group.blocks.front().allocated.value_or(EventTime()).event);
  });
  return groups;
}

}  // namespace vramtrace
