#include "tools/report/memory_snapshot.h"

#include <algorithm>
#include <functional>
#include <tuple>
#include <utility>

#include "tools/analysis/heap_layout.h"
#include "tools/analysis/modules.h"
#include "tools/analysis/outside_pools.h"
#include "tools/analysis/peaks.h"
#include "tools/render/locations.h"

namespace vramtrace {
namespace {

// What these cost, against looking at one block.
constexpr uint64_t kCostPerRow = 8;
constexpr uint64_t kCostPerFrame = 4;

}  // namespace

SnapshotBuilder::SnapshotBuilder(const Catalog& catalog, const Diagnosis& diagnosis, Limits limits,
                                 StageClassifier& stages, SiteTable& table)
    : catalog_(catalog),

      limits_(limits),
      stages_(stages),
      table_(table),
      sites_(catalog) {
  if (!diagnosis.fragmentation) return;
  for (const BlockingGroup& group : diagnosis.fragmentation->blockers) {
    for (const Block& block : group.blocks)
      blockers_.insert(block.allocated ? block.allocated->event : block.address);
  }
}

std::vector<Segment> SnapshotBuilder::SegmentsOf(const Ledger& ledger, const DeviceSummary& device,
                                                 const std::vector<const Event*>& blocks,
                                                 std::span<const Category> categories,
                                                 bool& shows_holes) const {
  std::vector<const Event*> units;
  for (const PoolSummary& pool : device.pools) {
    if (ledger.pool(pool.pool_index).borrowed == ledger.pool(pool.pool_index).reserved) continue;
    std::ranges::copy(ByAddress(ledger, pool.pool_index, {proto::SEGMENT_ADD, proto::MAP}),
                      std::back_inserter(units));
  }
  shows_holes = !units.empty() || blocks.empty();
  absl::flat_hash_map<const Event*, Category> category_of(blocks.size());
  for (size_t i = 0; i < blocks.size(); ++i) category_of.emplace(blocks[i], categories[i]);
  std::vector<Segment> segments;
  for (const Extent& extent : LayOut(catalog_, std::move(units), blocks)) {
    auto& pieces =
        segments.emplace_back(Segment{extent.first->address, extent.end - extent.first->address})
            .pieces;
    extent.ForEachRange([&](uint64_t address, uint64_t size, const Event* block) {
      if (block == nullptr) return pieces.push_back({Piece::kHole, address, size});
      pieces.push_back({blockers_.contains(block->index) ? Piece::kBlocker : Piece::kBlock, address,
                        size, block->size, 1, EventTime::Of(*block), category_of[block],
                        block->stack});
    });
  }
  return segments;
}

MemorySnapshot SnapshotBuilder::Take(const Ledger& ledger, const DeviceSummary& device,
                                     StackId doing) {
  const std::vector<const Event*> blocks = LiveBlocks(ledger, device);
  const std::vector<Category> categories = categorizer_.Of(blocks, doing);
  MemorySnapshot snapshot;
  snapshot.segments = SegmentsOf(ledger, device, blocks, categories, snapshot.shows_holes);
  cost_ += kCostPerRow + blocks.size() + (snapshot.shows_holes ? snapshot.segments.size() : 0);
  MergeSmallPieces(snapshot.segments, limits_.pieces);
  for (Segment& segment : snapshot.segments) {
    cost_ += kCostPerRow * segment.pieces.size();
    for (Piece& piece : segment.pieces) {
      if (piece.kind == Piece::kBlock || piece.kind == Piece::kBlocker)
        piece.site = SiteOf(piece.stack);
    }
  }
  BlockGroups stacks = GroupBy(GroupEach(blocks, categories), [](const BlockGroup& each) {
    return std::tuple(each.largest->stack, each.largest->pool_index, each.category);
  });
  snapshot.by_line = Largest(grouper_.By(Grouping::kLine, stacks));
  snapshot.by_category = Largest(grouper_.By(Grouping::kCategory, stacks));
  snapshot.by_library = Largest(grouper_.By(Grouping::kLibrary, stacks));
  if (catalog_.has_modules()) snapshot.by_module = LargestModules(GroupEach(blocks, categories));
  std::ranges::stable_sort(stacks, std::greater(), &BlockGroup::bytes);
  snapshot.by_stack = Largest(stacks);
  if (!device.has_pool || ledger.stats(device.ordinal).outside_pools() == 0) return snapshot;

  for (const AllocationGroup& group :
       GroupsOutsidePools(ledger, catalog_, device.ordinal, sites_)) {
    snapshot.by_library.largest.push_back(
        {group.bytes, group.blocks, group.category, NameOf(group), SiteOf(group.site.id)});
    cost_ += kCostPerFrame * group.site.stack.size() + group.blocks;
  }
  std::ranges::stable_sort(snapshot.by_library.largest, std::greater(), &GroupTotal::bytes);
  return snapshot;
}

GroupTotals SnapshotBuilder::Largest(const BlockGroups& sorted) {
  GroupTotals totals;
  for (const BlockGroup& group : sorted) {
    if (totals.largest.size() < limits_.groups) {
      totals.largest.push_back({group.bytes, group.blocks, group.category,
                                std::string(grouper_.NameOf(group, Grouping::kLibrary)),
                                SiteOf(group.largest->stack)});
    } else {
      totals.rest.bytes += group.bytes;
      totals.rest.blocks += group.blocks;
    }
  }
  cost_ += kCostPerRow * totals.largest.size();
  return totals;
}

GroupTotals SnapshotBuilder::LargestModules(const BlockGroups& blocks) {
  GroupTotals totals;
  for (const AllocationGroup& group : GroupByModules(blocks, catalog_, grouper_)) {
    cost_ += kCostPerRow + kCostPerFrame * group.site.stack.size();
    if (totals.largest.size() < limits_.groups) {
      totals.largest.push_back(
          {group.bytes, group.blocks, group.category, group.name, SiteOf(group.site.id)});
    } else {
      totals.rest.bytes += group.bytes;
      totals.rest.blocks += group.blocks;
    }
  }
  return totals;
}

SiteId SnapshotBuilder::SiteOf(StackId stack) {
  const auto [entry, is_new] = site_ids_.try_emplace(stack);
  if (is_new) {
    CallSite site = sites_.Describe(stack);
    cost_ += kCostPerFrame * (site.stack.size() + kCostPerRow);
    entry->second = table_.Add(std::move(site));
  }
  return entry->second;
}

}  // namespace vramtrace
