#include "preload/device/own_share.h"

#include <gtest/gtest.h>

namespace vramtrace::preload {
namespace {

constexpr uint32_t kOwnPid = 7;

nvml::Reading Marked(nvml::Reading reading) {
  for (nvml::Use& use : reading.processes) use.has_our_id = use.pid == kOwnPid;
  return reading;
}

std::pair<uint32_t, uint64_t> Found(const nvml::Reading& before, const nvml::Reading& after,
                                    const nvml::Reading& later, uint64_t recorded) {
  OwnShare share;
  share.Learn(Marked(before), Marked(after));
  const nvml::Use own = share.In(Marked(later), recorded);
  return {own.pid, own.bytes};
}

using Pair = std::pair<uint32_t, uint64_t>;

TEST(OwnShare, IsTheEntryWithOurPid) {
  EXPECT_EQ(Found({}, {0, {{7, 300}, {8, 300}}}, {0, {{7, 900}, {8, 600}}}, 500), Pair(7, 900));
}

TEST(OwnShare, AHostsProcessWithOurPidThatWasThereBeforeIsNotUs) {
  EXPECT_EQ(Found({0, {{7, 50}}}, {0, {{7, 50}, {90, 300}}}, {0, {{7, 50}, {90, 800}}}, 500),
            Pair(90, 800));
}

TEST(OwnShare, OfRanksThatStartedTogetherItIsTheClosestFit) {
  const nvml::Reading after{0, {{90, 300}, {91, 300}, {92, 300}}};
  EXPECT_EQ(Found({}, after, {0, {{90, 400}, {91, 5000}, {92, 800}, {93, 510}}}, 500),
            Pair(92, 800));
}

TEST(OwnShare, AProgramThatRendersIsListedBeforeItsContext) {
  const nvml::Reading beside_a_new_rank{0, {{7, 350}, {8, 300}}};
  EXPECT_EQ(Found({0, {{7, 50}}}, beside_a_new_rank, {0, {{7, 900}, {8, 600}}}, 500), Pair(7, 900));
  const nvml::Reading hosts_pids{0, {{90, 350}, {91, 70}}};
  EXPECT_EQ(Found({0, {{90, 50}, {91, 70}}}, hosts_pids, {0, {{90, 900}, {91, 600}}}, 500),
            Pair(90, 900));
}

TEST(OwnShare, WithNoRoomForAContextWeAreNotOurOwnNeighbour) {
  EXPECT_EQ(OwnShare().In(Marked({0, {{7, 50}, {8, 900}}}), 0).pid, 7);
}

TEST(OwnShare, UnlistedItIsWhatWasRecordedAndWhatTheContextTook) {
  EXPECT_EQ(Found({1000, {}}, {700, {}}, {0, {{93, 900}}}, 500), Pair(0, 800));
}

}  // namespace
}  // namespace vramtrace::preload
