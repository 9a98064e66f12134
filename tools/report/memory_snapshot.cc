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
constexpr uint64_t kEffortPerRow = 8;
constexpr uint64_t kEffortPerFrame = 4;

std::vector<Segment> SegmentsOf(const Ledger& ledger, const DeviceSummary& device) {
  std::vector<Segment> segments;
  for (const PoolSummary& pool : device.pools) {
    if (ledger.pool(pool.book).borrowed == ledger.pool(pool.book).reserved) continue;
    for (const proto::Kind kind : {proto::SEGMENT_ADD, proto::MAP}) {
      for (const Event& segment : ledger.live().Of(pool.book, kind))
        segments.push_back({segment.address, segment.size, kind == proto::MAP});
    }
  }
  return segments;
}

}  // namespace

Camera::Camera(const Catalog& catalog, absl::flat_hash_set<uint64_t> pins, Limits limits,
               Phases& phases, SiteTable& table)
    : catalog_(catalog),
      pins_(std::move(pins)),
      limits_(limits),
      phases_(phases),
      table_(table),
      sites_(catalog) {}

Picture Camera::Take(const Ledger& ledger, const DeviceSummary& device, StackId doing) {
  const std::vector<const Event*> blocks = LiveBlocks(ledger, device);
  const std::vector<Category> categories = Categorise(blocks, doing, phases_);
  std::vector<Piece> pieces;
  pieces.reserve(blocks.size());
  for (size_t i = 0; i < blocks.size(); ++i) {
    const Event& block = *blocks[i];
    pieces.push_back({pins_.contains(block.index) ? Piece::kPin : Piece::kBlock, block.address,
                      block.kind == proto::ALLOC ? block.held() : block.size, block.size, 1,
                      Moment::Of(block), categories[i], block.stack});
  }
  Picture picture;
  std::vector<Segment> segments = SegmentsOf(ledger, device);
  effort_ += kEffortPerRow + blocks.size() + segments.size();
  picture.shows_holes = !segments.empty() || blocks.empty();
  picture.segments = LayOut(std::move(segments), std::move(pieces));
  MergeSmallPieces(picture.segments, limits_.pieces);
  for (Segment& segment : picture.segments) {
    effort_ += kEffortPerRow * segment.pieces.size();
    for (Piece& piece : segment.pieces) {
      if (piece.kind == Piece::kBlock || piece.kind == Piece::kPin)
        piece.site = SiteOf(piece.stack);
    }
  }
  AddHoldings(blocks, categories, picture);
  if (device.has_pool && ledger.figures(device.ordinal).outside_pools() != 0)
    AddHoldersOutsidePools(ledger, device.ordinal, picture.by_library);
  return picture;
}

void Camera::AddHoldings(std::span<const Event* const> blocks, std::span<const Category> categories,
                         Picture& picture) {
  std::vector<Tally> tallies = Grouped(TallyEach(blocks, categories), [](const Tally& each) {
    return std::tuple(each.largest->stack, each.largest->book, each.category);
  });
  picture.by_line = Largest(
      Grouped(tallies, [this](const Tally& each) { return sites_.GroupOf(each.largest->stack); }));
  picture.by_category = Largest(Grouped(tallies, [](const Tally& each) { return each.category; }));
  picture.by_library =
      Largest(Grouped(tallies, [this](const Tally& each) { return LibraryOf(*each.largest); }));
  picture.by_stack = Largest(std::move(tallies));
}

void Camera::AddHoldersOutsidePools(const Ledger& ledger, int device, Holdings& holdings) {
  for (const Holder& holder : HoldersOutsidePools(ledger, catalog_, device, sites_)) {
    holdings.largest.push_back({holder.bytes, holder.blocks, Category::kUnknown, ShareName(holder),
                                SiteOf(holder.site.id)});
    effort_ += kEffortPerFrame * holder.site.stack.size() + holder.blocks;
  }
  std::ranges::stable_sort(holdings.largest, std::greater(), &Holding::bytes);
}

Holdings Camera::Largest(std::vector<Tally> tallies) {
  std::ranges::stable_sort(tallies, std::greater(), &Tally::bytes);
  Holdings holdings;
  for (const Tally& tally : tallies) {
    if (holdings.largest.size() < limits_.holdings) {
      holdings.largest.push_back({tally.bytes, tally.blocks, tally.category,
                                  LibraryOf(*tally.largest), SiteOf(tally.largest->stack)});
    } else {
      holdings.rest.bytes += tally.bytes;
      holdings.rest.blocks += tally.blocks;
    }
  }
  effort_ += kEffortPerRow * holdings.largest.size();
  return holdings;
}

SiteId Camera::SiteOf(StackId stack) {
  const auto [entry, is_new] = site_ids_.try_emplace(stack);
  if (is_new) {
    Site site = sites_.Describe(stack);
    effort_ += kEffortPerFrame * (site.stack.size() + kEffortPerRow);
    entry->second = table_.Add(std::move(site));
  }
  return entry->second;
}

// The result is valid until the next call.
const std::string& Camera::LibraryOf(const Event& block) {
  const auto [entry, is_new] =
      libraries_.try_emplace({block.book, block.in_pool() ? 0 : block.stack});
  if (is_new) entry->second = vramtrace::LibraryOf(block, catalog_);
  return entry->second;
}

}  // namespace vramtrace
