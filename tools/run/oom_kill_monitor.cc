#include "tools/run/oom_kill_monitor.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

namespace vramtrace {
namespace {

namespace fs = std::filesystem;

// Version 1 spells "no limit" as nearly 2^63.
constexpr uint64_t kNoLimit = uint64_t{1} << 62;
constexpr size_t kMostUnclaimed = 1024;

bool IsReadable(const fs::path& file) { return access(file.c_str(), R_OK) == 0; }

// A container may see its own cgroup at the top, whatever path it is told.
fs::path Nearest(const fs::path& top, fs::path group, const char* name) {
  for (;; group = group.parent_path()) {
    if (fs::path file = top / group / name; IsReadable(file)) return file;
    if (group.empty()) return {};
  }
}

}  // namespace

OomKillMonitor::OomKillMonitor(const fs::path& root) {
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; counter_.empty() && std::getline(groups, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const fs::path group = fs::path(fields[2]).relative_path();
    if (fields[1].empty()) {
      counter_ = Nearest(root / "sys/fs/cgroup", group, "memory.events");
      limit_ = counter_.parent_path() / "memory.max";
    } else if (absl::StrContains(fields[1], "memory")) {
      counter_ = Nearest(root / "sys/fs/cgroup/memory", group, "memory.oom_control");
      limit_ = counter_.parent_path() / "memory.limit_in_bytes";
    }
  }
  if (counter_.empty()) {
    counter_ = root / "proc/vmstat";
    limit_.clear();
  }
  count_ = Count().value_or(0);
}

std::optional<uint64_t> OomKillMonitor::Count() const {
  std::ifstream file(counter_);
  std::string name;
  for (uint64_t value = 0; file >> name >> value;) {
    if (name == "oom_kill") return value;
  }
  return std::nullopt;
}

void OomKillMonitor::Look(absl::Time now) {
  for (const uint64_t count = Count().value_or(0); count_ < count; ++count_) {
    unclaimed_.push_back(now);
    if (unclaimed_.size() > kMostUnclaimed) unclaimed_.pop_front();
  }
}

bool OomKillMonitor::Claim(absl::Time since) {
  if (unclaimed_.empty() || unclaimed_.back() < since) return false;
  unclaimed_.pop_back();
  return true;
}

std::optional<uint64_t> OomKillMonitor::Limit() const {
  uint64_t lowest = kNoLimit;
  for (fs::path group = limit_.parent_path(); group.has_relative_path();
       group = group.parent_path()) {
    if (uint64_t limit = 0; std::ifstream(group / limit_.filename()) >> limit) {
      lowest = std::min(lowest, limit);
    }
  }
  return lowest < kNoLimit ? std::optional(lowest) : std::nullopt;
}

}  // namespace vramtrace
