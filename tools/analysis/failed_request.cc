#include "tools/analysis/failed_request.h"

#include "tools/allocators/frameworks.h"
#include "tools/allocators/torch_rules.h"

namespace vramtrace {

FailedRequest::FailedRequest(const Catalog& catalog, const Ledger& ledger, const Event& failure, PoolIndex pool,
                 uint64_t needed, uint64_t headroom)
    : catalog_(catalog),
      origin_(catalog.origin(failure.origin)),
      pool_(pool),
      framework_(catalog.pool_table().pool(pool).framework),
      device_(failure.device),
      size_(RoundUp(failure.size, FactsOf(framework_).alignment)),
      needed_(needed),
      headroom_(headroom),
      knows_streams_(framework_ != proto::PYTORCH || !catalog.HasGap(proto::Gap::POOL_DETAILS)),
      releases_segments_(ReleasesSegments(
          framework_, std::ranges::distance(ledger.live().Of(pool, proto::SEGMENT_ADD)),
          ledger.pool(pool).limit.has_value())) {}

bool FailedRequest::CanUseHolesIn(const Event& unit) const {
  const proto::Origin& owner = catalog_.origin(unit.origin);
  if (origin_.layer() != proto::POOL) return false;
  if (FactsOf(framework_).keeps_streams_apart && owner.stream() != origin_.stream()) return false;
  return framework_ != proto::PYTORCH ||
         (owner.private_pool() == origin_.private_pool() &&
          TorchRules::IsSmallSegment(unit.size) == TorchRules::IsSmallRequest(size_));
}

// A private pool keeps its segments for as long as its graph lives, however empty they are.
bool FailedRequest::CanRelease(const Event& unit) const {
  return releases_segments_ && catalog_.origin(unit.origin).private_pool() == 0;
}

}  // namespace vramtrace
