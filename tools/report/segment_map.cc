#include "tools/report/segment_map.h"

#include <algorithm>
#include <functional>
#include <ranges>
#include <utility>

namespace vramtrace {
namespace {

void Absorb(const Piece& piece, Piece& run) {
  run = {Piece::kMerged, run.address, run.span + piece.span, run.live + piece.live,
         run.blocks + piece.blocks};
}

// Says which pieces stay as they are: the `most` that matter most.
class TopK {
 public:
  TopK(const std::vector<Segment>& segments, size_t most) {
    std::vector<Priority> all;
    for (const Segment& segment : segments) {
      for (const Piece& piece : segment.pieces) all.push_back(PriorityOf(piece));
    }
    if (all.size() <= most) return;
    // Blockers get half the room at most, so that the holes between them still show.
    const auto blockers =
        std::ranges::partition(all, [](const Priority& each) { return !each.first; });
    const size_t kept_blockers = std::min(blockers.size(), most / 2);
    blocker_floor_ = Floor(blockers, kept_blockers);
    floor_ = Floor({all.begin(), blockers.begin()}, most - kept_blockers);
  }

  bool Keeps(const Piece& piece) const {
    return PriorityOf(piece) > (piece.kind == Piece::kBlocker ? blocker_floor_ : floor_);
  }

 private:
  // Whether it is a blocker, then its span and address. The address tells equal spans apart.
  using Priority = std::pair<bool, std::pair<uint64_t, uint64_t>>;

  static Priority PriorityOf(const Piece& piece) {
    return {piece.kind == Piece::kBlocker, {piece.span, ~piece.address}};
  }
  static Priority Floor(std::ranges::subrange<std::vector<Priority>::iterator> range, size_t kept) {
    if (range.size() <= kept) return {};
    const auto first_lost = range.begin() + static_cast<ptrdiff_t>(kept);
    std::ranges::nth_element(range, first_lost, std::greater());
    return *first_lost;
  }

  Priority floor_;
  Priority blocker_floor_;
};

}  // namespace

void MergeSmallPieces(std::vector<Segment>& segments, size_t most) {
  const TopK top(segments, most);
  uint64_t total = 0;
  for (const Segment& segment : segments) total += segment.size;
  // Short runs still show which parts of the pool are full.
  const uint64_t longest_run = total / (most / 4 + 1);

  std::vector<Segment> merged;
  bool is_run_open = false;
  const auto joins = [&](uint64_t span) {
    return is_run_open && merged.back().pieces.back().span + span <= longest_run;
  };
  for (const Segment& segment : segments) {
    const bool is_all_small = std::ranges::none_of(
        segment.pieces, [&top](const Piece& piece) { return top.Keeps(piece); });
    if (is_all_small && joins(segment.size) && merged.back().pieces.size() == 1) {
      merged.back().size += segment.size;
      ++merged.back().count;
    } else {
      merged.push_back({segment.address, segment.size});
      is_run_open = false;
    }
    for (const Piece& piece : segment.pieces) {
      const bool is_small = !top.Keeps(piece);
      if (is_small && joins(piece.span)) {
        Absorb(piece, merged.back().pieces.back());
      } else {
        merged.back().pieces.push_back(piece);
      }
      is_run_open = is_small;
    }
  }
  segments = std::move(merged);
}

}  // namespace vramtrace
