#ifndef VRAMTRACE_TOOLS_RUN_OOM_KILL_MONITOR_H_
#define VRAMTRACE_TOOLS_RUN_OOM_KILL_MONITOR_H_

#include <cstdint>
#include <deque>
#include <filesystem>
#include <optional>

#include "absl/time/time.h"

namespace vramtrace {

// Watches the kernel's count of OOM kills: that of our cgroup, which takes in kills for want of the
// whole host's memory too, or the host's own if we are in none. Reading it needs no privilege.
class OomKillMonitor {
 public:
  // `root` stands for "/".
  explicit OomKillMonitor(const std::filesystem::path& root = "/");

  // Notes the time of any new kills.
  void Look(absl::Time now);
  // Accounts for one kill that was noted from `since` on. False if there is none left.
  bool Claim(absl::Time since);

  // The lowest of our cgroup and its ancestors.
  std::optional<uint64_t> Limit() const;

 private:
  std::optional<uint64_t> Count() const;

  std::filesystem::path counter_;
  std::filesystem::path limit_;
  uint64_t count_ = 0;
  std::deque<absl::Time> unclaimed_;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_RUN_OOM_KILL_MONITOR_H_
