#include "tools/collect/rclone.h"

#include <initializer_list>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "trace_format/layout.h"

namespace vramtrace::rclone {
namespace {

// rclone's own ten retries, with their pauses, would take minutes to give up on a dead server.
constexpr const char* kFewRetries = "--low-level-retries=3";

std::vector<std::string> Command(std::initializer_list<std::string> words) {
  std::vector<std::string> command = {"rclone", "--ask-password=false", "--log-format="};
  command.insert(command.end(), words);
  return command;
}

std::string PathIn(const std::string& remote, const std::string& name) {
  if (remote.ends_with(name)) return remote;
  return remote.ends_with(':') || remote.ends_with('/') ? remote + name : remote + "/" + name;
}

}  // namespace

std::vector<Object> List(const std::string& remote, Timeout timeout) {
  const std::string listing = OutputOf(Command({"lsf", "--files-only", "--format=tsp",
                                                "--use-server-modtime", kFewRetries, "--", remote}),
                                       timeout);
  std::vector<Object> objects;
  for (const auto line : absl::StrSplit(listing, '\n')) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(';', 2));
    if (fields.size() != 3) continue;
    const std::string name = std::filesystem::path(fields[2]).filename();
    if (IsTraceName(name))
      objects.push_back({PathIn(remote, name), name, fields[0] + " " + fields[1]});
  }
  return objects;
}

void Trace::Stream(Part part, uint64_t offset, uint64_t size, const Sink& sink) {
  if (part == Part::kSpool) return;
  // A retry would go on in mid-stream with whichever object had the name by then.
  StreamFrom(Command({"cat", absl::StrCat("--offset=", offset), absl::StrCat("--count=", size),
                      "--low-level-retries=1", "--retries=1", "--", object_.path}),
             timeout_, sink);
}

void MakeFolder(const std::string& remote, Timeout timeout) {
  OutputOf(Command({"mkdir", kFewRetries, "--retries=1", "--", remote}), timeout);
}

// rclone's time limits multiply with its retries: a server that has hung would keep the node for
// many minutes. So this watches the amount sent, in lines such as "5 MiB / 20 MiB, 25%".
void CopyFolder(const std::filesystem::path& folder, const std::string& remote, Timeout timeout) {
  using Clock = std::chrono::steady_clock;
  std::string sent;
  Clock::time_point last_change = Clock::now();
  const auto watch = [&](std::string_view line) {
    const std::string_view amount = line.substr(0, line.find(" / "));
    if (amount != line && amount != sent) {
      sent = amount;
      last_change = Clock::now();
    }
    if (Clock::now() - last_change > timeout)
      throw ChildFailure(absl::StrCat("nothing was sent for ", timeout.count(), " s"));
  };
  StreamFrom(Command({"copy", "--copy-links", "--no-traverse", "--progress", "--stats-one-line",
                      "--stats=1s", "--timeout=30s", kFewRetries, "--retries=2", "--",
                      std::filesystem::absolute(folder), remote}),
             timeout, watch);
}

}  // namespace vramtrace::rclone
