#include "tools/allocators/free_chunks.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace vramtrace {
namespace {

TEST(FreeChunks, AnswersAsOneSortedMapWould) {
  std::mt19937_64 random(1);
  // Few sizes crowd the bins, and many leave most of them empty.
  for (const uint64_t sizes : {uint64_t{3}, uint64_t{500}, uint64_t{1} << 55}) {
    Chunks chunks;
    FreeChunks free;
    std::map<std::tuple<uint64_t, uint64_t, uint64_t>, Chunk*> sorted;
    const auto at = [&sorted](auto entry) {
      return entry == sorted.end() ? nullptr : entry->second;
    };
    for (uint64_t address = 0; address < 5000; ++address) {
      const uint64_t size = (1 + random() % sizes) << 8;
      if (random() % 5 < 3) {
        Chunk* chunk = chunks.New({.address = address, .size = size, .precedence = random() % 3});
        free.Insert(sorted[{size, chunk->precedence, address}] = chunk);
        continue;
      }
      const auto fit = sorted.lower_bound({size, 0, 0});
      ASSERT_EQ(free.AtLeast(size), at(fit));
      if (fit == sorted.end()) continue;
      ASSERT_EQ(free.After(fit->second), at(std::next(fit)));
      if (address % 64 == 0) {
        ASSERT_EQ(free.Largest(), sorted.rbegin()->second);
      }
      free.Erase(sorted.extract(fit).mapped());
    }
    const uint64_t middle = sizes << 7;
    EXPECT_EQ(std::ssize(free.All(middle)),
              std::distance(sorted.lower_bound({middle, 0, 0}), sorted.end()));
  }
}

}  // namespace
}  // namespace vramtrace
