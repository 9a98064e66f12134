#ifndef VRAMTRACE_TOOLS_ANALYSIS_FREE_SPACE_H_
#define VRAMTRACE_TOOLS_ANALYSIS_FREE_SPACE_H_

#include <cstdint>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "tools/analysis/failed_request.h"
#include "trace_format/ledger.h"

namespace vramtrace {

// Follows the holes in a pool as they look to one request, in logarithmic time per event.
class FreeSpace {
 public:
  FreeSpace(const FailedRequest& request, const Ledger& ledger);

  void Apply(const Event& event);

  // Whether a hole, or `headroom` with all that could be released, would serve the request.
  bool Fits(uint64_t headroom) const {
    return fitting_holes_ > 0 || headroom + releasable_bytes_ >= request_.needed();
  }
  uint64_t LargestUsableHole() const;
  uint64_t releasable_bytes() const { return releasable_bytes_; }

 private:
  // A segment, or a page of an expandable segment: what is released whole or not at all.
  struct Unit {
    uint64_t size;
    bool is_page;
    bool is_usable;
    bool is_releasable;

    bool operator==(const Unit&) const = default;
  };
  struct Hole {
    uint64_t end;
    uint64_t unit_start;  // Of any unit that it touches; pages in one run are all alike.
    Unit unit;
  };
  using Holes = absl::btree_map<uint64_t, Hole>;

  void Free(uint64_t start, uint64_t end);
  void Take(uint64_t start, uint64_t end);
  void Insert(uint64_t start, const Hole& hole);
  void Erase(Holes::iterator hole);
  void Count(uint64_t start, const Hole& hole, int sign);

  const FailedRequest& request_;
  absl::btree_map<uint64_t, Unit> units_;
  absl::flat_hash_map<uint64_t, uint64_t> block_ends_;
  Holes holes_;
  int64_t fitting_holes_ = 0;
  uint64_t releasable_bytes_ = 0;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ANALYSIS_FREE_SPACE_H_
