#include "tools/run/oom_kill_monitor.h"

#include <gtest/gtest.h>

#include <fstream>

#include "tests/support/trace_builder.h"

namespace vramtrace {
namespace {

// The layouts that tests/e2e/cluster/test_endings.py may not meet, as the kernel's documentation
// has them.
class OomKillerTest : public testing::Test {
 protected:
  ~OomKillerTest() override { std::filesystem::remove_all(root_.path()); }

  void Write(const std::string& name, const std::string& text) {
    const std::filesystem::path path = std::filesystem::path(root_.path()) / name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text;
  }

  ScratchFile root_;
  const absl::Time now_ = absl::UnixEpoch();
};

TEST_F(OomKillerTest, ReadsTheNearestGroupOfVersion2) {
  Write("proc/self/cgroup", "0::/job/step/task\n");
  Write("sys/fs/cgroup/job/memory.max", "4096\n");
  Write("sys/fs/cgroup/job/step/memory.max", "max\n");
  Write("sys/fs/cgroup/job/step/memory.events", "max 9\noom 3\noom_kill 2\noom_group_kill 0\n");
  OomKillMonitor killer(root_.path());
  killer.Look(now_);
  EXPECT_FALSE(killer.Claim(now_));

  Write("sys/fs/cgroup/job/step/memory.events", "max 9\noom 4\noom_kill 3\noom_group_kill 0\n");
  killer.Look(now_);
  EXPECT_FALSE(killer.Claim(now_ + absl::Seconds(1)));
  EXPECT_TRUE(killer.Claim(now_));
  EXPECT_FALSE(killer.Claim(now_));
  EXPECT_EQ(killer.Limit(), 4096);
}

TEST_F(OomKillerTest, ReadsTheHostsCountInTheRootGroup) {
  Write("proc/self/cgroup", "0::/\n");
  Write("proc/vmstat", "pgfault 100\noom_kill 0\n");
  OomKillMonitor killer(root_.path());
  Write("proc/vmstat", "pgfault 200\noom_kill 1\n");
  killer.Look(now_);
  EXPECT_TRUE(killer.Claim(now_));
  EXPECT_EQ(killer.Limit(), std::nullopt);
}

}  // namespace
}  // namespace vramtrace
