#include "tools/report/memory_snapshot.h"

#include <algorithm>
#include <functional>
#include <tuple>
#include <utility>

#include "tools/analysis/categories.h"
#include "tools/analysis/outside_pools.h"
#include "tools/analysis/libraries.h"
#include "tools/analysis/peaks.h"

namespace vramtrace {
namespace {

// What these cost, against looking at one block.
constexpr uint64_t kCostPerRow = 8;
constexpr uint64_t kCostPerFrame = 4;

std::vector<Segment> SegmentsOf(const Ledger& ledger, const DeviceSummary& device) {
  std::vector<Segment> segments;
  for (const PoolSummary& pool : device.pools) {
    if (ledger.pool(pool.pool_index).borrowed == ledger.pool(pool.pool_index).reserved) continue;
    for (const proto::Kind kind : {proto::SEGMENT_ADD, proto::MAP}) {
      for (const Event& segment : ledger.live().Of(pool.pool_index, kind))
        segments.push_back({segment.address, segment.size, kind == proto::MAP});
    }
  }
  return segments;
}

}  // namespace

SnapshotBuilder::SnapshotBuilder(const Catalog& catalog, absl::flat_hash_set<uint64_t> blockers, Limits limits,
               StageClassifier& stages, SiteTable& table)
    : catalog_(catalog),
      blockers_(std::move(blockers)),
      limits_(limits),
      stages_(stages),
      table_(table),
      sites_(catalog) {}

MemorySnapshot SnapshotBuilder::Take(const Ledger& ledger, const DeviceSummary& device, StackId doing) {
  const std::vector<const Event*> blocks = LiveBlocks(ledger, device);
  const std::vector<Category> categories = Categorize(blocks, doing, stages_);
  std::vector<Piece> pieces;
  pieces.reserve(blocks.size());
  for (size_t i = 0; i < blocks.size(); ++i) {
    const Event& block = *blocks[i];
    pieces.push_back({blockers_.contains(block.index) ? Piece::kBlocker : Piece::kBlock, block.address,
                      block.kind == proto::ALLOC ? block.held() : block.size, block.size, 1,
                      EventTime::Of(block), categories[i], block.stack});
  }
  MemorySnapshot snapshot;
  std::vector<Segment> segments = SegmentsOf(ledger, device);
  cost_ += kCostPerRow + blocks.size() + segments.size();
  snapshot.shows_holes = !segments.empty() || blocks.empty();
  snapshot.segments = LayOut(std::move(segments), std::move(pieces));
  MergeSmallPieces(snapshot.segments, limits_.pieces);
  for (Segment& segment : snapshot.segments) {
    cost_ += kCostPerRow * segment.pieces.size();
    for (Piece& piece : segment.pieces) {
      if (piece.kind == Piece::kBlock || piece.kind == Piece::kBlocker)
        piece.site = SiteOf(piece.stack);
    }
  }
  AddHoldings(blocks, categories, snapshot);
  if (device.has_pool && ledger.stats(device.ordinal).outside_pools() != 0)
    AddHoldersOutsidePools(ledger, device.ordinal, snapshot.by_library);
  return snapshot;
}

void SnapshotBuilder::AddHoldings(std::span<const Event* const> blocks, std::span<const Category> categories,
                         MemorySnapshot& snapshot) {
  std::vector<Tally> tallies = Grouped(TallyEach(blocks, categories), [](const Tally& each) {
    return std::tuple(each.largest->stack, each.largest->pool_index, each.category);
  });
  snapshot.by_line = Largest(
      Grouped(tallies, [this](const Tally& each) { return sites_.GroupOf(each.largest->stack); }));
  snapshot.by_category = Largest(Grouped(tallies, [](const Tally& each) { return each.category; }));
  snapshot.by_library =
      Largest(Grouped(tallies, [this](const Tally& each) { return LibraryOf(*each.largest); }));
  snapshot.by_stack = Largest(std::move(tallies));
}

void SnapshotBuilder::AddHoldersOutsidePools(const Ledger& ledger, int device, GroupTotals& groups) {
  for (const Holder& group : GroupsOutsidePools(ledger, catalog_, device, sites_)) {
    groups.largest.push_back({group.bytes, group.blocks, Category::kUnknown, ShareName(group),
                                SiteOf(group.site.id)});
    cost_ += kCostPerFrame * group.site.stack.size() + group.blocks;
  }
  std::ranges::stable_sort(groups.largest, std::greater(), &GroupTotal::bytes);
}

GroupTotals SnapshotBuilder::Largest(std::vector<Tally> tallies) {
  std::ranges::stable_sort(tallies, std::greater(), &Tally::bytes);
  GroupTotals groups;
  for (const Tally& tally : tallies) {
    if (groups.largest.size() < limits_.groups) {
      groups.largest.push_back({tally.bytes, tally.blocks, tally.category,
                                  LibraryOf(*tally.largest), SiteOf(tally.largest->stack)});
    } else {
      groups.rest.bytes += tally.bytes;
      groups.rest.blocks += tally.blocks;
    }
  }
  cost_ += kCostPerRow * groups.largest.size();
  return groups;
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

// The result is valid until the next call.
const std::string& SnapshotBuilder::LibraryOf(const Event& block) {
  const auto [entry, is_new] =
      libraries_.try_emplace({block.pool_index, block.in_pool() ? 0 : block.stack});
  if (is_new) entry->second = vramtrace::LibraryOf(block, catalog_);
  return entry->second;
}

}  // namespace vramtrace
