#include "tools/diagnose/request.h"

#include "tools/replay/torch_rules.h"

namespace vramtrace {

Request::Request(const Catalog& catalog, const Event& failure, uint64_t needed, uint64_t headroom)
    : catalog_(catalog),
      origin_(catalog.origin(failure.origin)),
      device_(failure.device),
      size_(failure.size),
      needed_(needed),
      headroom_(headroom),
      knows_streams_(!catalog.HasGap(proto::Gap::POOL_DETAILS)) {}

bool Request::CanUseHolesIn(const Event& unit) const {
  const proto::Origin& owner = catalog_.origin(unit.origin);
  return origin_.layer() == proto::POOL && owner.stream() == origin_.stream() &&
         owner.private_pool() == origin_.private_pool() &&
         TorchRules::IsSmallSegment(unit.size) == TorchRules::IsSmallRequest(size_);
}

// A private pool keeps its segments for as long as its graph lives, however empty they are.
bool Request::CanRelease(const Event& unit) const {
  return catalog_.origin(unit.origin).private_pool() == 0;
}

}  // namespace vramtrace
