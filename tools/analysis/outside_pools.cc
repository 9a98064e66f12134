#include "tools/analysis/outside_pools.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_set.h"
#include "tools/analysis/group_by.h"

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

}  // namespace

std::vector<AllocationGroup> GroupsOutsidePools(const Ledger& ledger, const Catalog& catalog,
                                                int device, SiteResolver& sites) {
  const Segments segments(ledger, catalog);
  absl::flat_hash_set<uint64_t> pools_handles;
  for (const Event& mapping : ledger.live().Of(proto::DRIVER, proto::MAP)) {
    if (segments.BytesWithin(mapping.address, mapping.address + mapping.size) != 0) {
      pools_handles.insert(mapping.extra);
    }
  }

  BlockGroups blocks;
  const auto count = [&](const Event& event, uint64_t bytes) {
    if (bytes != 0 && event.device == device && event.memory == proto::ON_DEVICE)
      blocks.push_back({bytes, 1, &event});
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

  Grouper grouper(catalog, sites);
  const auto library_of = [&](const BlockGroup& group) -> std::string_view {
    if (group.largest->kind == proto::RESERVED) return "CUDA graphs";
    const bool is_static = catalog.origin(group.largest->origin).api() == kStaticMemoryApi;
    return is_static ? "modules' static memory" : grouper.NameOf(group, Grouping::kLibrary);
  };
  const auto line_of = [&](const BlockGroup& each) {
    return std::pair(library_of(each), sites.GroupOf(each.largest->stack));
  };
  // A line is shown by its first stack, and a library by its largest line.
  std::ranges::sort(blocks, {}, [](const BlockGroup& each) { return each.largest->stack; });
  BlockGroups lines = GroupBy(blocks, line_of);
  std::ranges::stable_sort(lines, {}, &BlockGroup::bytes);
  std::vector<AllocationGroup> groups;
  for (const BlockGroup& library : GroupBy(lines, library_of)) {
    const std::string name(library_of(library));
    const auto line = line_of(*std::ranges::find(lines.rbegin(), lines.rend(), name, library_of));
    const StackId stack = std::ranges::find(blocks, line, line_of)->largest->stack;
    groups.push_back(
        {sites.Describe(stack), library.bytes, library.blocks, name, Category::kUnknown, true});
  }
  std::ranges::sort(groups, {},
                    [](const AllocationGroup& each) { return std::pair(~each.bytes, each.name); });
  return groups;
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
