#ifndef VRAMTRACE_TOOLS_ANALYSIS_HEAP_LAYOUT_H_
#define VRAMTRACE_TOOLS_ANALYSIS_HEAP_LAYOUT_H_

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <vector>

#include "trace_format/read/catalog.h"
#include "trace_format/ledger.h"

namespace vramtrace {

// A segment, or a run of an expandable segment's pages. It points into its ledger.
struct PoolExtent {
  // Its first unit. For a block in no segment, as in the driver's own pools, that is the block.
  const Event* first;
  uint64_t end;
  std::vector<const Event*> blocks;  // By address; they do not overlap.
};

// The pool's live events of these kinds.
std::vector<const Event*> ByAddress(const Ledger& ledger, PoolIndex pool,
                                    std::initializer_list<proto::Kind> kinds);

// By address.
std::vector<PoolExtent> LayOutPool(const Ledger& ledger, const Catalog& catalog, PoolIndex pool);

// Whichever stream it belongs to. Nothing if the pool shows no segments.
std::optional<uint64_t> LargestHoleIn(const std::vector<PoolExtent>& extents);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ANALYSIS_HEAP_LAYOUT_H_
