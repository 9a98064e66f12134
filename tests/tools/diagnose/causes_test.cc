#include "tools/diagnose/causes.h"

#include <gtest/gtest.h>

#include <string>

#include "tools/render/verdict_text.h"

namespace vramtrace {
namespace {

// In MiB. What these leave of the device is unattributed.
struct Card {
  uint64_t total = 80'000;
  uint64_t free = 0;
  uint64_t live = 0;
  uint64_t cached = 0;
  uint64_t outside = 0;
  uint64_t limit = 0;
  uint64_t request = 0;
  bool driver_refused = true;
  uint64_t others = 0;
  bool is_listed = false;
  std::optional<uint64_t> others_at_start = std::nullopt;  // If set, the pool sized itself.
};

std::string Verdict(const Card& card) {
  FailureState state{.request = card.request * kMiB,
                     .needed = card.request * kMiB,
                     .refused_by_pool = true,
                     .driver_refused = card.driver_refused,
                     .total = card.total * kMiB,
                     .free = card.free * kMiB,
                     .stats = {}};
  state.stats.live = card.live * kMiB;
  state.stats.reserved = (card.live + card.cached) * kMiB;
  state.stats.driver = state.stats.reserved + card.outside * kMiB;
  if (card.limit != 0) state.stats.limit = card.limit * kMiB;
  state.device = state.stats;
  state.usage.others = card.others * kMiB;
  state.usage.own_pid = card.is_listed ? 1 : 0;
  if (card.others_at_start) {
    state.pool_init.emplace().usage.others = *card.others_at_start * kMiB;
    state.pool_init->set_limit = true;
  }
  Diagnosis diagnosis;
  diagnosis.causes = ClassifyOom(state);
  return CauseNames(diagnosis);
}

TEST(Causes, Capacity) {
  EXPECT_EQ(Verdict({.free = 100, .live = 79'000, .cached = 300, .request = 500}), "capacity");
  // Strays and a normal context would both have covered this, and neither is the cause.
  EXPECT_EQ(Verdict({.free = 2, .live = 78'500, .cached = 100, .outside = 20, .request = 20}),
            "capacity");
  // The driver keeps a little of what it calls free.
  EXPECT_EQ(Verdict({.free = 22, .live = 79'400, .request = 20}), "capacity");
}

TEST(Causes, Fragmentation) {
  EXPECT_EQ(Verdict({.free = 500, .live = 40'000, .cached = 39'000, .request = 2'000}),
            "fragmentation");
  // Neither the pool's free bytes nor the device's are enough alone.
  EXPECT_EQ(Verdict({.free = 9'000, .live = 60'000, .cached = 10'500, .request = 15'000}),
            "fragmentation");
  EXPECT_EQ(Verdict({.total = 5'000, .live = 4'795, .cached = 205, .request = 80}),
            "fragmentation, capacity");
}

TEST(Causes, CapacityLeadsWhereDefragmentingWouldOnlyJustFit) {
  EXPECT_EQ(Verdict({.total = 8'192, .free = 46, .live = 7'330, .cached = 816, .request = 784}),
            "capacity, fragmentation");
  EXPECT_EQ(Verdict({.total = 8'192, .free = 46, .live = 16, .cached = 8'130, .request = 8'100}),
            "fragmentation");
}

TEST(Causes, OversizedRequest) {
  EXPECT_EQ(Verdict({.free = 79'000, .request = 80'001}), "oversized_request");
  EXPECT_EQ(Verdict({.free = 79'000, .limit = 1'000, .request = 2'000}),
            "oversized_request, limit");
}

TEST(Causes, Limit) {
  EXPECT_EQ(Verdict({.free = 70'000, .live = 9'000, .limit = 9'500, .request = 600}), "limit");
  EXPECT_EQ(Verdict({.free = 78'000, .live = 1'017, .cached = 55, .limit = 1'073, .request = 2}),
            "limit, fragmentation");
  EXPECT_EQ(
      Verdict({.free = 70'000, .live = 1'000, .cached = 8'000, .limit = 9'500, .request = 600}),
      "fragmentation, limit");
  // The cap was not seen, but the pool never asked the driver.
  EXPECT_EQ(Verdict({.free = 70'000, .live = 9'000, .request = 600, .driver_refused = false}),
            "limit");
  // Lifting the cap would not help.
  EXPECT_EQ(Verdict({.free = 400, .live = 79'000, .limit = 79'200, .request = 600}), "capacity");
}

TEST(Causes, MemoryHeldElsewhereIsNotCalledCapacity) {
  EXPECT_EQ(Verdict({.free = 100, .live = 12'000, .outside = 67'000, .request = 500}),
            "non_framework");
  EXPECT_EQ(Verdict({.free = 10, .live = 10'000, .cached = 534, .request = 30}),
            "undetermined, fragmentation");
  EXPECT_EQ(Verdict({.free = 10, .live = 70'000, .request = 30}), "undetermined, capacity");
  EXPECT_EQ(Verdict({.free = 70'000, .live = 9'000, .request = 600}), "undetermined");
}

TEST(Causes, OtherProcess) {
  EXPECT_EQ(Verdict({.free = 100, .live = 9'000, .request = 500, .others = 70'000}),
            "other_process");
  EXPECT_EQ(Verdict({.free = 100, .live = 69'000, .request = 500, .others = 10'000}),
            "other_process, capacity");
  // Seven idle contexts come second, and a desktop's few megabytes not at all.
  EXPECT_EQ(Verdict({.free = 100, .live = 76'000, .request = 500, .others = 3'500}),
            "capacity, other_process");
  EXPECT_EQ(Verdict({.free = 10, .live = 79'400, .request = 20, .others = 150}), "capacity");
  // Without the neighbour it would still not fit.
  EXPECT_EQ(Verdict({.free = 100, .live = 69'000, .request = 20'000, .others = 10'000}),
            "capacity");
  // Neither is enough alone.
  EXPECT_EQ(Verdict({.live = 19'500, .outside = 25'000, .request = 50'000, .others = 35'000}),
            "other_process, non_framework");
}

TEST(Causes, WhatNvmlCountsAsOursIsNotANeighbours) {
  EXPECT_EQ(Verdict({.free = 10, .live = 10'000, .request = 30, .is_listed = true}),
            "non_framework");
}

// In MiB, on a device whose size is not known.
FailureState Unsized(uint64_t live, std::optional<uint64_t> free, uint64_t request) {
  FailureState state{.request = request * kMiB,
                     .needed = request * kMiB,
                     .refused_by_pool = true,
                     .total = std::nullopt,
                     .free = free ? std::optional(*free * kMiB) : std::nullopt,
                     .stats = {}};
  state.stats.live = state.stats.reserved = state.stats.driver = live * kMiB;
  return state;
}

CauseKind Leading(FailureState state, const FailureState::LogHints& hints = {}) {
  state.hints = hints;
  return ClassifyOom(state).front().kind;
}

TEST(Causes, ADeviceOfUnknownSize) {
  EXPECT_EQ(Leading(Unsized(7'900, 100, 500)), CauseKind::kCapacity);
  // The driver keeps a little of what it calls free, and that is no cap.
  EXPECT_EQ(Leading(Unsized(7'900, 22, 20)), CauseKind::kCapacity);
  EXPECT_EQ(Leading(Unsized(2'000, 6'000, 500)), CauseKind::kLimit);
  // A small device and a crowded one look the same.
  EXPECT_EQ(Leading(Unsized(100, 1'000, 2'000)), CauseKind::kUndetermined);
  EXPECT_EQ(Leading(Unsized(100, 1'000, 2'000'000)), CauseKind::kOversizedRequest);
}

TEST(Causes, PartialEvidenceProvesLess) {
  EXPECT_EQ(Leading(Unsized(7'900, 0, 0), {.lacks_request = true}), CauseKind::kUndetermined);
  FailureState state = Unsized(0, std::nullopt, 500);
  EXPECT_EQ(Leading(state, {.lacks_pool = true}), CauseKind::kUndetermined);
  EXPECT_EQ(Leading(state, {.lacks_pool = true, .blames_cap = true}), CauseKind::kLimit);
  EXPECT_EQ(Leading(state, {.lacks_pool = true, .live_share = 0.5}), CauseKind::kUndetermined);
  EXPECT_EQ(Leading(state, {.lacks_pool = true, .live_share = 0.97}), CauseKind::kCapacity);

  state.total = 16'000 * kMiB;
  state.usage.others = 15'700 * kMiB;
  state.free = 300 * kMiB;
  EXPECT_EQ(Leading(state, {.lacks_pool = true}), CauseKind::kOtherProcess);
  // The neighbour left room, so this job may have filled the rest itself.
  state.usage.others = 4'000 * kMiB;
  state.free = 12'000 * kMiB;
  EXPECT_EQ(Leading(state, {.lacks_pool = true}), CauseKind::kUndetermined);
}

TEST(Causes, APoolThatSizedItself) {
  Card card{.free = 1'800,
            .live = 77'500,
            .limit = 77'600,
            .request = 500,
            .driver_refused = false,
            .others_at_start = 0};
  EXPECT_EQ(Verdict(card), "capacity");
  // A neighbour that came later took nothing from it.
  card.others = 1'700;
  card.free = 100;
  EXPECT_EQ(Verdict(card), "capacity");

  card = {.free = 71'800,
          .live = 7'500,
          .limit = 7'600,
          .request = 500,
          .driver_refused = false,
          .others_at_start = 70'000};
  EXPECT_EQ(Verdict(card), "other_process");
  card.request = 20'000;
  EXPECT_EQ(Verdict(card), "other_process");
  card.request = 79'000;
  EXPECT_EQ(Verdict(card), "oversized_request");
}

}  // namespace
}  // namespace vramtrace
