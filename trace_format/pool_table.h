#ifndef VRAMTRACE_TRACE_FORMAT_POOL_TABLE_H_
#define VRAMTRACE_TRACE_FORMAT_POOL_TABLE_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <ranges>
#include <vector>

#include "trace_format/event.h"

namespace vramtrace {

struct PoolId {
  proto::Framework framework = proto::PYTORCH;
  int device = 0;
  uint64_t instance = 0;

  auto operator<=>(const PoolId&) const = default;
};

// Numbers the pools of a trace in order of appearance, after the layers that are not pools.
class PoolTable {
 public:
  PoolIndex Of(proto::Layer layer, PoolId pool) {
    if (layer != proto::POOL) return layer;
    if (pools_.size() >= kMaxInstances && !numbers_.contains(pool)) pool.instance = 0;
    const auto [entry, is_new] = numbers_.try_emplace(pool, proto::POOL + pools_.size());
    if (is_new) pools_.push_back(pool);
    return entry->second;
  }

  const PoolId& pool(PoolIndex pool_index) const { return pools_[pool_index - proto::POOL]; }
  auto pools() const {
    return std::views::iota(PoolIndex{proto::POOL},
                            static_cast<PoolIndex>(proto::POOL + pools_.size()));
  }

 private:
  // Later pools share one index for each framework and device, which bounds tables indexed by
  // index.
  static constexpr size_t kMaxInstances = 1024;

  std::vector<PoolId> pools_;
  std::map<PoolId, PoolIndex> numbers_;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_POOL_TABLE_H_
