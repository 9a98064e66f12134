#include "tools/analysis/peaks.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/container/flat_hash_map.h"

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
  std::ranges::sort(blocks, {}, &Event::index);
  return blocks;
}

std::vector<AllocationGroup> LargestOwners(std::span<const Event* const> blocks, SiteResolver& sites) {
  constexpr size_t kMaxOwners = 10;
  struct Tally {
    uint64_t bytes = 0;
    uint64_t blocks = 0;
    const Event* largest = nullptr;
  };
  // Ties go to the earlier event, so that the answer does not depend on a table's order.
  const auto rank = [](uint64_t bytes, const Event* event) {
    return std::pair(~bytes, event->index);
  };

  absl::flat_hash_map<size_t, Tally> by_line;
  for (const Event* block : blocks) {
    Tally& tally = by_line[sites.GroupOf(block->stack)];
    tally.bytes += block->size;
    ++tally.blocks;
    if (tally.largest == nullptr || block->size > tally.largest->size) tally.largest = block;
  }
  std::vector<Tally> tallies;
  tallies.reserve(by_line.size());
  for (const auto& [line, tally] : by_line) tallies.push_back(tally);
  std::ranges::sort(tallies, {},
                    [&](const Tally& tally) { return rank(tally.bytes, tally.largest); });
  tallies.resize(std::min(tallies.size(), kMaxOwners));

  std::vector<AllocationGroup> owners;
  owners.reserve(tallies.size());
  for (const Tally& tally : tallies) {
    owners.push_back({sites.Describe(tally.largest->stack), tally.bytes, tally.blocks});
  }
  return owners;
}

std::vector<LineShare> LargestLines(std::span<const Event* const> blocks, const Event* request,
                                    SiteResolver& sites) {
  constexpr size_t kMaxLines = 32;
  absl::flat_hash_map<StackId, uint64_t> by_stack;
  for (const Event* block : blocks) by_stack[block->stack] += block->size;
  if (request != nullptr) by_stack[request->stack] += std::min(request->size, UINT64_MAX / 2);

  absl::flat_hash_map<const proto::Frame*, std::pair<uint64_t, StackId>> by_line;
  for (const auto& [stack, bytes] : by_stack) {
    const proto::Frame* line = sites.UserFrameOf(stack);
    if (line == nullptr) continue;
    auto& [total, example] = by_line[line];
    total += bytes;
    example = std::max(example, stack);
  }
  std::vector<std::pair<uint64_t, StackId>> totals;
  totals.reserve(by_line.size());
  for (const auto& [line, total] : by_line) totals.push_back(total);
  std::ranges::sort(totals, std::greater());
  totals.resize(std::min(totals.size(), kMaxLines));

  std::vector<LineShare> lines;
  for (const auto& [bytes, stack] : totals) {
    if (std::optional<ResolvedFrame> line = sites.UserLineOf(stack))
      lines.push_back({*std::move(line), bytes});
  }
  return lines;
}

}  // namespace vramtrace
