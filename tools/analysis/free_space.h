#ifndef VRAMTRACE_TOOLS_ANALYSIS_FREE_SPACE_H_
#define VRAMTRACE_TOOLS_ANALYSIS_FREE_SPACE_H_

#include <cstdint>
#include <optional>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "tools/model/failure.h"
#include "trace_format/ledger.h"
#include "trace_format/read/catalog.h"
#include "trace_format/read/reader.h"

namespace vramtrace {

// A refused request, and the two ways in which a pool could have served it: from a hole, or by
// giving memory back to the device and taking a new segment.
class FailedRequest {
 public:
  // `ledger` is at the failure, which must have a pool at fault.
  FailedRequest(const Catalog& catalog, const Ledger& ledger, const Failure& failure);

  const Catalog& catalog() const { return catalog_; }
  PoolIndex pool() const { return pool_; }
  int device() const { return device_; }
  uint64_t size() const { return size_; }
  uint64_t needed() const { return needed_; }
  uint64_t headroom() const { return headroom_; }

  // These take a SEGMENT_ADD or a pool's MAP.
  bool CanUseHolesIn(const Event& unit) const;
  bool CanRelease(const Event& unit) const;

  bool IsInPrivatePool(const Event& block) const {
    return catalog_.origin(block.origin).private_pool() != 0;
  }

  // If not, a hole that seems usable may belong to another stream.
  bool knows_streams() const { return knows_streams_; }

 private:
  const Catalog& catalog_;
  const proto::Origin& origin_;
  PoolIndex pool_;
  proto::Framework framework_;
  int device_;
  uint64_t size_;
  uint64_t needed_;
  uint64_t headroom_;
  bool knows_streams_;
  bool releases_segments_;
};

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

// The last event after which the request would still have been served, supposing that what others
// held of the device stayed as it was at the failure.
std::optional<EventTime> FindLastFit(TraceReader& trace, const FailedRequest& request,
                                     const Failure& failure);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ANALYSIS_FREE_SPACE_H_
