#include "tools/analysis/outside_pools.h"

#include <algorithm>
#include <functional>
#include <map>
#include <string>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_set.h"
#include "tools/analysis/libraries.h"

namespace vramtrace {
namespace {

// The addresses that pools have reserved.
class Segments {
 public:
  Segments(const Ledger& ledger, const Catalog& catalog) {
    for (const PoolIndex pool : catalog.pool_table().pools()) {
      for (const proto::Kind kind : {proto::SEGMENT_ADD, proto::MAP}) {
        for (const Event& segment : ledger.live().Of(pool, kind)) {
          uint64_t& end = ends_[segment.address];
          end = std::max(end, segment.address + segment.size);
        }
      }
    }
  }

  // Of those that start within the range. One pool's may lie inside another's.
  uint64_t BytesWithin(uint64_t start, uint64_t end) const {
    uint64_t bytes = 0;
    for (auto each = ends_.lower_bound(start); each != ends_.end() && each->first < end; ++each) {
      const uint64_t reach = std::min(each->second, end);
      bytes += SaturatingSub(reach, std::max(start, each->first));
      start = std::max(start, reach);
    }
    return bytes;
  }

 private:
  absl::btree_map<uint64_t, uint64_t> ends_;
};

struct Tally {
  uint64_t bytes = 0;
  uint64_t blocks = 0;
  std::map<size_t, std::pair<uint64_t, StackId>> by_line;  // The bytes, and the first stack.
};

}  // namespace

std::vector<Holder> GroupsOutsidePools(const Ledger& ledger, const Catalog& catalog, int device,
                                        SiteResolver& sites) {
  const Segments segments(ledger, catalog);
  absl::flat_hash_set<uint64_t> pools_handles;
  for (const Event& mapping : ledger.live().Of(proto::DRIVER, proto::MAP)) {
    if (segments.BytesWithin(mapping.address, mapping.address + mapping.size) != 0) {
      pools_handles.insert(mapping.extra);
    }
  }

  std::map<std::string, Tally> tallies;
  absl::flat_hash_map<StackId, std::string> libraries;
  const auto count = [&](const Event& event, uint64_t bytes) {
    if (bytes == 0 || event.device != device || event.memory != proto::ON_DEVICE) return;
    const auto [library, is_new] = libraries.try_emplace(event.stack);
    if (is_new) library->second = LibraryOf(catalog.Frames(event.stack));
    const bool is_static = catalog.origin(event.origin).api() == kStaticMemoryApi;
    Tally& tally = tallies[event.kind == proto::RESERVED ? "CUDA graphs"
                           : is_static                   ? "modules' static memory"
                                                         : library->second];
    tally.bytes += bytes;
    ++tally.blocks;
    auto& [line_bytes, stack] =
        tally.by_line.try_emplace(sites.GroupOf(event.stack), 0, event.stack).first->second;
    line_bytes += bytes;
    stack = std::min(stack, event.stack);
  };
  for (const Event& block : ledger.live().Of(proto::DRIVER, proto::ALLOC)) {
    count(block, block.size - segments.BytesWithin(block.address, block.address + block.size));
  }
  for (const Event& handle : ledger.live().Of(proto::DRIVER, proto::HANDLE_CREATE)) {
    if (!pools_handles.contains(handle.address)) count(handle, handle.size);
  }
  for (const Event& graphs : ledger.live().Of(proto::DRIVER, proto::RESERVED)) {
    count(graphs, graphs.size);
  }

  std::vector<Holder> outside_pools;
  for (const auto& [library, tally] : tallies) {
    const auto largest = std::ranges::max(tally.by_line | std::views::values);
    outside_pools.push_back({library, sites.Describe(largest.second), tally.bytes, tally.blocks});
  }
  std::ranges::stable_sort(outside_pools, std::greater(), &Holder::bytes);
  return outside_pools;
}

std::vector<PoolStats> PoolsOf(const Ledger& ledger, const Catalog& catalog, int device) {
  std::vector<PoolStats> pools;
  for (const PoolIndex pool_index : catalog.pool_table().pools()) {
    const PoolId& id = catalog.pool_table().pool(pool_index);
    const MemoryStats& stats = ledger.pool(pool_index);
    if (id.device == device && (stats.reserved != 0 || stats.live != 0)) {
      pools.push_back({id.framework, pool_index, stats});
    }
  }
  return pools;
}

}  // namespace vramtrace
