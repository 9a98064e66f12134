#include "preload/device/process_list.h"

#include <gtest/gtest.h>

#include <utility>

namespace vramtrace::preload::nvml {
namespace {

using Pairs = std::vector<std::pair<uint32_t, uint64_t>>;
constexpr uint64_t kNone = UINT64_MAX;

Pairs Parsed(std::vector<uint64_t> words, size_t count) {
  words.resize(count * kLongRecordWords);
  Pairs pairs;
  for (const Use& use : ParseProcesses(words, count)) pairs.emplace_back(use.pid, use.bytes);
  return pairs;
}

TEST(ProcessList, ReadsRecordsOfEitherLength) {
  const Pairs expected = {{7, 100}, {8, 200}, {9, 300}};
  EXPECT_EQ(Parsed({7, 100, kNone, 8, 200, kNone, 9, 300, kNone}, 3), expected);
  EXPECT_EQ(Parsed({7, 100, kNone, 0, 8, 200, kNone, 0, 9, 300, kNone, 0}, 3), expected);
}

TEST(ProcessList, LeavesOutEntriesThatSayNothing) {
  EXPECT_EQ(Parsed({7, 0, kNone, 0, 50, kNone, 8, kNone, kNone, 9, 300, kNone}, 4),
            (Pairs{{9, 300}}));
}

}  // namespace
}  // namespace vramtrace::preload::nvml
