#include "tools/analysis/peaks.h"

#include <algorithm>
#include <functional>

#include "trace_format/sort_events.h"

namespace vramtrace {

DeviceSummary Summarize(const PeakFinder& finder, int ordinal, const Catalog& catalog,
                        const Ledger& at_end) {
  DeviceSummary summary;
  static_cast<PeakFinder::Device&>(summary) = finder.devices()[ordinal];
  summary.ordinal = ordinal;
  summary.at_end = at_end.stats(ordinal);
  if (const proto::Device* device = catalog.FindDevice(ordinal)) {
    summary.name = device->name();
    summary.uuid = device->uuid();
    summary.compute_major = device->compute_major();
    if (device->total_bytes() != 0) summary.total_bytes = device->total_bytes();
  }
  for (const PoolIndex pool_index : catalog.pool_table().pools()) {
    const PoolId& pool = catalog.pool_table().pool(pool_index);
    if (pool.device != ordinal || pool_index >= finder.pools().size()) continue;
    const Peaks& peaks = finder.pools()[pool_index];
    if (peaks.live.bytes != 0 || peaks.reserved.bytes != 0) {
      summary.pools.push_back({pool.framework, pool_index, peaks, at_end.pool(pool_index)});
    }
  }
  std::ranges::stable_sort(summary.pools, std::greater(),
                           [](const PoolSummary& pool) { return pool.peaks.reserved.bytes; });
  summary.has_pool = summary.peaks.live.bytes != 0 || summary.peaks.reserved.bytes != 0;
  if (!summary.has_pool) summary.peaks = {summary.asked_of_driver, summary.driver, summary.driver};
  return summary;
}

std::vector<const Event*> LiveBlocks(const Ledger& ledger, const DeviceSummary& device) {
  std::vector<const Event*> blocks;
  const auto gather = [&](PoolIndex pool_index, proto::Kind kind) {
    for (const Event& block : ledger.live().Of(pool_index, kind)) {
      if (block.device == device.ordinal && block.memory == proto::ON_DEVICE && block.size != 0 &&
          ledger.CountsOnDevice(block)) {
        blocks.push_back(&block);
      }
    }
  };
  if (device.has_pool) {
    for (const PoolSummary& pool : device.pools) gather(pool.pool_index, proto::ALLOC);
  } else {
    for (const proto::Kind kind : {proto::ALLOC, proto::HANDLE_CREATE, proto::RESERVED}) {
      gather(proto::DRIVER, kind);
    }
  }
  SortEvents(blocks, &Event::index);
  return blocks;
}

}  // namespace vramtrace
