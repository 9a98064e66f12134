#include "tools/report/segment_map.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace vramtrace {
namespace {

uint64_t EndOf(const Segment& segment) { return segment.address + segment.size; }

// A segment inside another is an inner pool's, and the outer one stands for both.
std::vector<Segment> Outermost(std::vector<Segment> segments) {
  std::ranges::sort(segments, {},
                    [](const Segment& each) { return std::pair(each.address, ~each.size); });
  std::vector<Segment> outer;
  for (Segment& segment : segments) {
    const uint64_t end = outer.empty() ? 0 : EndOf(outer.back());
    if (segment.address < end || segment.size == 0) continue;
    if (!outer.empty() && segment.address == end && segment.is_page && outer.back().is_page) {
      outer.back().size += segment.size;
    } else {
      outer.push_back(std::move(segment));
    }
  }
  return outer;
}

uint64_t FilledTo(const Segment& segment) {
  return segment.pieces.empty() ? segment.address
                                : segment.pieces.back().address + segment.pieces.back().span;
}

void AddHoleUpTo(uint64_t end, Segment& segment) {
  if (const uint64_t start = FilledTo(segment); start < end)
    segment.pieces.push_back({Piece::kHole, start, end - start});
}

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
    // Pins get half the room at most, so that the holes between them still show.
    const auto blockers = std::ranges::partition(all, [](const Priority& each) { return !each.first; });
    const size_t kept_blockers = std::min(blockers.size(), most / 2);
    blocker_floor_ = Floor(blockers, kept_blockers);
    floor_ = Floor({all.begin(), blockers.begin()}, most - kept_blockers);
  }

  bool Keeps(const Piece& piece) const {
    return PriorityOf(piece) > (piece.kind == Piece::kBlocker ? blocker_floor_ : floor_);
  }

 private:
  // Whether it is a pin, then its span and address. The address tells equal spans apart.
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

std::vector<Segment> LayOut(std::vector<Segment> segments, std::vector<Piece> blocks) {
  segments = Outermost(std::move(segments));
  std::ranges::sort(blocks, {}, &Piece::address);
  std::vector<Segment> strays;
  auto segment = segments.begin();
  for (const Piece& block : blocks) {
    while (segment != segments.end() && EndOf(*segment) <= block.address) ++segment;
    if (segment == segments.end() || block.address < FilledTo(*segment) ||
        block.span > EndOf(*segment) - block.address) {
      strays.push_back({.address = block.address, .size = block.span, .pieces = {block}});
      continue;
    }
    AddHoleUpTo(block.address, *segment);
    segment->pieces.push_back(block);
  }
  for (Segment& each : segments) AddHoleUpTo(EndOf(each), each);
  std::ranges::move(strays, std::back_inserter(segments));
  std::ranges::stable_sort(segments, {}, &Segment::address);
  return segments;
}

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
      merged.push_back({segment.address, segment.size, segment.is_page});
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
