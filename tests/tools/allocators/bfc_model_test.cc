#include "tools/allocators/bfc_model.h"

#include <gtest/gtest.h>

namespace vramtrace {
namespace {

// The rules are those of XLA's tsl/framework/bfc_allocator.cc.
struct Bfc {
  explicit Bfc(const BfcSettings& settings = {}) : model(device, settings) {
    device.set_room(kGiB);
    model.set_limit(100 * kMiB);
  }
  Chunk* Allocate(uint64_t size) { return model.Allocate({size}); }

  ModelDevice device;
  BfcModel model;
};

TEST(BfcModel, TakesItsWholeLimitAtOnce) {
  Bfc bfc;
  EXPECT_EQ(bfc.Allocate(1)->size, 256);
  EXPECT_EQ(bfc.model.reserved(), 100 * kMiB);
}

TEST(BfcModel, GrowsByRegionsThatDouble) {
  Bfc bfc({.grows = true});
  for (const uint64_t reserved : {2, 6, 6, 14}) {
    ASSERT_NE(bfc.Allocate(2 * kMiB), nullptr);
    EXPECT_EQ(bfc.model.reserved(), reserved * kMiB);
  }
}

TEST(BfcModel, SplitsAHoleOnlyIfItIsTwiceTheRequest) {
  Bfc halved;
  EXPECT_EQ(halved.Allocate(50 * kMiB)->size, 50 * kMiB);
  Bfc bfc;
  EXPECT_EQ(bfc.Allocate(51 * kMiB)->size, 100 * kMiB);
}

TEST(BfcModel, MergesAdjacentHoles) {
  Bfc bfc;
  Chunk* first = bfc.Allocate(25 * kMiB);
  Chunk* second = bfc.Allocate(25 * kMiB);
  bfc.model.Free(first);
  EXPECT_EQ(bfc.Allocate(60 * kMiB), nullptr);
  bfc.model.Free(second);
  EXPECT_NE(bfc.Allocate(60 * kMiB), nullptr);
}

}  // namespace

}  // namespace vramtrace
