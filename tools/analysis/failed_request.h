#ifndef VRAMTRACE_TOOLS_ANALYSIS_FAILED_REQUEST_H_
#define VRAMTRACE_TOOLS_ANALYSIS_FAILED_REQUEST_H_

#include <cstdint>

#include "tools/model/diagnosis.h"
#include "trace_format/read/catalog.h"

namespace vramtrace {

// A refused request, and the two ways in which a pool could have served it: from a hole, or by
// giving memory back to the device and taking a new segment.
class FailedRequest {
 public:
  // `pool` refused it, or is the one with most to spare if the driver did. `needed` is the request
  // as a new segment; `headroom` what the device and the limit still allow.
  FailedRequest(const Catalog& catalog, const Ledger& ledger, const Event& failure, PoolIndex pool,
          uint64_t needed, uint64_t headroom);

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

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ANALYSIS_FAILED_REQUEST_H_
