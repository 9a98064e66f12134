#include "tools/analysis/blocking_allocations.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <map>
#include <random>

#include "tests/support/trace_builder.h"
#include "tools/analysis/free_space.h"
#include "tools/analysis/ledger_cursor.h"

namespace vramtrace {
namespace {

Failure FailureOf(const Event& event, uint64_t needed, uint64_t headroom) {
  return {.state =
              {.request = event.size, .needed = needed, .total = {}, .free = headroom, .stats = {}},
          .source = {event, event.pool_index}};
}

// Addresses and sizes are in MiB.
class Pins : public testing::Test {
 protected:
  void Unit(proto::Kind kind, uint64_t start, uint64_t size) {
    builder_.Add(kind, start * kMiB, size * kMiB);
  }
  void Block(uint64_t start, uint64_t size, uint32_t line) {
    builder_.Add(proto::ALLOC, start * kMiB, size * kMiB, builder_.Stack("a.py", line));
  }

  // "line@address,address strands N; ..."
  std::string PinsFor(uint64_t size, uint64_t headroom = 0) {
    const Event failure = builder_.Add(proto::FAILURE, 0, size * kMiB);
    const auto trace = builder_.Open();
    SiteResolver sites(trace->catalog());
    const LedgerCursor cursor(*trace, failure.index);
    const FailedRequest request(trace->catalog(), cursor.ledger(),
                                FailureOf(failure, size * kMiB, headroom * kMiB));
    std::ostringstream text;
    for (const BlockingGroup& group : FindBlockingAllocations(cursor.ledger(), request, sites)) {
      text << group.site.stack[0].frame.line();
      for (const auto& block : group.blocks) text << "@" << block.address / kMiB;
      text << " strands " << group.unusable_bytes / kMiB << "; ";
    }
    return text.str();
  }

  TraceBuilder builder_;
};

TEST_F(Pins, AreTheBlocksOfMostlyFreeSegmentsGroupedByLine) {
  for (const uint64_t start : {100, 200, 300, 400}) Unit(proto::SEGMENT_ADD, start, 100);
  Block(100, 4, 1);
  Block(250, 2, 2);
  Block(300, 2, 2);
  Block(310, 2, 1);
  Block(400, 90, 3);
  EXPECT_EQ(PinsFor(150), "2@250@300 strands 146; 1@100@310 strands 144; ");
}

TEST_F(Pins, ElseAreThoseOfTheCheapestRun) {
  Unit(proto::SEGMENT_ADD, 100, 200);
  Block(100, 60, 1);
  Block(180, 5, 2);
  Block(205, 70, 3);
  EXPECT_EQ(PinsFor(40), "2@180 strands 40; ");
}

TEST_F(Pins, ARunOnAnotherStreamIsOfNoUse) {
  builder_.origin.stream = 5;
  Unit(proto::SEGMENT_ADD, 100, 200);
  Block(100, 60, 1);
  Block(205, 70, 3);
  builder_.origin.stream = 0;
  EXPECT_EQ(PinsFor(40), "1@100 strands 35; 3@205 strands 35; ");
}

TEST_F(Pins, ElseAreThoseOfAsFewSegmentsAsItTakes) {
  for (const uint64_t start : {20, 40, 60}) Unit(proto::SEGMENT_ADD, start, 20);
  Block(20, 15, 1);
  Block(40, 11, 2);
  Block(60, 12, 3);
  EXPECT_EQ(PinsFor(45, 6), "2@40 strands 9; 3@60 strands 8; ");
}

TEST_F(Pins, APrivatePoolsSegmentsCannotBeReleased) {
  builder_.origin.private_pool = 1;
  Unit(proto::SEGMENT_ADD, 100, 100);
  Block(100, 2, 1);
  builder_.origin.private_pool = 0;
  EXPECT_EQ(PinsFor(50), "");
}

TEST_F(Pins, ABlockAcrossTwoPagesIsNamedOnce) {
  for (const uint64_t start : {20, 40}) Unit(proto::MAP, start, 20);
  Block(38, 4, 1);
  EXPECT_EQ(PinsFor(30), "1@38 strands 36; ");
}

// One cell is a MiB. Four segments of 20 come first, then four pages of 20.
struct Cells {
  static constexpr size_t kUnit = 20;
  static constexpr size_t kFirstPage = 4 * kUnit;
  std::array<bool, 8 * kUnit> used{};

  static uint64_t Address(size_t cell) { return (1'006 + cell) * kMiB; }

  size_t HoleFrom(size_t start) const {
    size_t end = start;
    while (end < used.size() && !used[end] &&
           (end == start || end > kFirstPage || end % kUnit != 0))
      ++end;
    return end - start;
  }
};

TEST(FreeSpace, AgreesWithCountingCells) {
  TraceBuilder builder;
  const Event failure = builder.Add(proto::FAILURE, 0, 25 * kMiB);
  const auto trace = builder.Open();
  const FailedRequest request(trace->catalog(), Ledger(), FailureOf(failure, UINT64_MAX, 0));
  FreeSpace space(request, Ledger());
  Cells cells;
  for (size_t cell = 0; cell < cells.used.size(); cell += Cells::kUnit) {
    space.Apply(builder.Add(cell < Cells::kFirstPage ? proto::SEGMENT_ADD : proto::MAP,
                            Cells::Address(cell), Cells::kUnit * kMiB));
  }

  std::mt19937 random(1);
  std::map<size_t, size_t> blocks;
  for (int step = 0; step < 5'000; ++step) {
    const size_t cell = random() % cells.used.size();
    if (const auto block = blocks.lower_bound(cell); random() % 5 < 3 && block != blocks.end()) {
      space.Apply(builder.Add(proto::FREE, Cells::Address(block->first), 0));
      std::fill_n(&cells.used[block->first], block->second, false);
      blocks.erase(block);
    } else if (const size_t room = cells.HoleFrom(cell); room != 0) {
      blocks[cell] = 1 + random() % room;
      space.Apply(builder.Add(proto::ALLOC, Cells::Address(cell), blocks[cell] * kMiB));
      std::fill_n(&cells.used[cell], blocks[cell], true);
    }
    size_t largest = 0;
    size_t releasable = 0;
    for (size_t start = 0; start < cells.used.size(); ++start) {
      largest = std::max(largest, cells.HoleFrom(start));
      if (start % Cells::kUnit == 0 && cells.HoleFrom(start) >= Cells::kUnit)
        releasable += Cells::kUnit;
    }
    ASSERT_EQ(space.LargestUsableHole(), largest * kMiB) << step;
    ASSERT_EQ(space.releasable_bytes(), releasable * kMiB) << step;
    ASSERT_EQ(space.Fits(0), largest >= 25) << step;
  }
}

}  // namespace
}  // namespace vramtrace
