#ifndef VRAMTRACE_TOOLS_ANALYSIS_HEAP_LAYOUT_H_
#define VRAMTRACE_TOOLS_ANALYSIS_HEAP_LAYOUT_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "trace_format/ledger.h"
#include "trace_format/read/catalog.h"

namespace vramtrace {

// A segment, or a run of an expandable segment's pages. It points into its ledger.
struct Extent {
  const Event* first;  // The segment, the first page, or a block that lies in no segment.
  uint64_t end;
  std::vector<const Event*> blocks;  // By address; they do not overlap.

  bool is_segment() const { return first->kind == proto::SEGMENT_ADD || first->kind == proto::MAP; }

  // Calls `visit(address, size, block)` for each block, and with null for each hole, in order.
  template <typename Visit>
  void ForEachRange(Visit visit) const {
    uint64_t address = first->address;
    for (const Event* block : blocks) {
      if (address < block->address) visit(address, block->address - address, nullptr);
      visit(block->address, SpanOf(*block), block);
      address = block->address + SpanOf(*block);
    }
    if (address < end) visit(address, end - address, nullptr);
  }

  static uint64_t SpanOf(const Event& block) {
    return block.kind == proto::ALLOC ? block.held() : block.size;
  }
};

// The pool's live events of these kinds.
std::vector<const Event*> ByAddress(const Ledger& ledger, PoolIndex pool,
                                    std::initializer_list<proto::Kind> kinds);

// Puts `blocks` into the segments and pages of `units`, in order of address. A segment inside
// another is an inner pool's, and the outer one stands for both.
std::vector<Extent> LayOut(const Catalog& catalog, std::vector<const Event*> units,
                           std::vector<const Event*> blocks);
std::vector<Extent> LayOutPool(const Ledger& ledger, const Catalog& catalog, PoolIndex pool);

// The largest hole of any stream. Nothing if the pool shows no segments.
std::optional<uint64_t> LargestHoleIn(const std::vector<Extent>& extents);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ANALYSIS_HEAP_LAYOUT_H_
