#ifndef VRAMTRACE_TOOLS_ANALYSIS_GROUP_BY_H_
#define VRAMTRACE_TOOLS_ANALYSIS_GROUP_BY_H_

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tools/analysis/call_sites.h"
#include "tools/model/breakdown.h"
#include "tools/model/call_site.h"
#include "trace_format/read/catalog.h"

namespace vramtrace {

// Live blocks that have something in common. It points into their ledger.
struct BlockGroup {
  uint64_t bytes;
  uint64_t blocks;
  const Event* largest;
  Category category = Category::kUnknown;  // Of the largest.
};
using BlockGroups = std::vector<BlockGroup>;

// A group of each block. `categories` has one for each, or is empty.
BlockGroups GroupEach(std::span<const Event* const> blocks,
                      std::span<const Category> categories = {});

// Merges the groups that have the same key, in order of first appearance.
template <typename KeyOf>
BlockGroups GroupBy(const BlockGroups& parts, KeyOf key_of) {
  BlockGroups groups;
  absl::flat_hash_map<std::invoke_result_t<KeyOf, const BlockGroup&>, size_t> places;
  for (const BlockGroup& part : parts) {
    const auto [place, is_new] = places.try_emplace(key_of(part), groups.size());
    if (is_new) groups.push_back({0, 0, part.largest, part.category});
    BlockGroup& group = groups[place->second];
    const BlockGroup& larger = part.largest->size > group.largest->size ? part : group;
    group = {group.bytes + part.bytes, group.blocks + part.blocks, larger.largest, larger.category};
  }
  return groups;
}

// Groups a trace's blocks in the ways that users can ask for.
class Grouper {
 public:
  Grouper(const Catalog& catalog, SiteResolver& sites) : catalog_(catalog), sites_(sites) {}

  // Largest first.
  BlockGroups By(Grouping grouping, const BlockGroups& parts);
  AllocationGroup Describe(const BlockGroup& group, Grouping grouping);
  // The `most` lines that hold the most bytes.
  std::vector<AllocationGroup> LargestLines(std::span<const Event* const> blocks, size_t most = 10);
  // Of its library or module; empty for other groupings. It is valid for as long as the Grouper.
  std::string_view NameOf(const BlockGroup& group, Grouping grouping);

 private:
  const Catalog& catalog_;
  SiteResolver& sites_;
  std::map<std::tuple<Grouping, PoolIndex, StackId>, std::string> names_;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ANALYSIS_GROUP_BY_H_
