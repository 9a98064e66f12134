#ifndef VRAMTRACE_TOOLS_REPORT_SEGMENT_MAP_H_
#define VRAMTRACE_TOOLS_REPORT_SEGMENT_MAP_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "tools/report/site_table.h"

namespace vramtrace {

// A range of a segment.
struct Piece {
  enum Kind : uint8_t { kHole, kBlock, kBlocker, kMerged };

  Kind kind = kHole;
  uint64_t address = 0;
  uint64_t span = 0;  // With rounding.
  uint64_t live = 0;
  uint64_t blocks = 0;
  // The rest describe one block or blocker.
  EventTime allocated = {};
  Category category = Category::kUnknown;
  StackId stack = 0;
  SiteId site = 0;
};

struct Segment {
  uint64_t address = 0;
  uint64_t size = 0;
  uint64_t count = 1;              // More where whole segments were merged.
  std::vector<Piece> pieces = {};  // In order of address; their spans add up to `size`.
};

// Keeps about `most` pieces, blockers first and then the largest, and merges runs of the others.
void MergeSmallPieces(std::vector<Segment>& segments, size_t most);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_REPORT_SEGMENT_MAP_H_
