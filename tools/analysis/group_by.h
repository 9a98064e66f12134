#ifndef VRAMTRACE_TOOLS_ANALYSIS_GROUP_BY_H_
#define VRAMTRACE_TOOLS_ANALYSIS_GROUP_BY_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tools/model/diagnosis.h"

namespace vramtrace {

// Live blocks that have something in common, described by the largest of them.
struct Tally {
  uint64_t bytes;
  uint64_t blocks;
  const Event* largest;
  Category category;

  void Add(const Tally& other) {
    bytes += other.bytes;
    blocks += other.blocks;
    if (other.largest->size <= largest->size) return;
    largest = other.largest;
    category = other.category;
  }
};

inline std::vector<Tally> TallyEach(std::span<const Event* const> blocks,
                                    std::span<const Category> categories) {
  std::vector<Tally> tallies;
  tallies.reserve(blocks.size());
  for (size_t i = 0; i < blocks.size(); ++i)
    tallies.push_back({blocks[i]->size, 1, blocks[i], categories[i]});
  return tallies;
}

// Adds up the tallies that have the same key, in order of first appearance.
template <typename KeyOf>
std::vector<Tally> Grouped(const std::vector<Tally>& tallies, KeyOf key_of) {
  std::vector<Tally> groups;
  absl::flat_hash_map<std::invoke_result_t<KeyOf, const Tally&>, size_t> places;
  for (const Tally& tally : tallies) {
    const auto [place, is_new] = places.try_emplace(key_of(tally), groups.size());
    if (is_new) {
      groups.push_back(tally);
    } else {
      groups[place->second].Add(tally);
    }
  }
  return groups;
}

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ANALYSIS_GROUP_BY_H_
