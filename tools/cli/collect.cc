#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <functional>

#include "absl/strings/str_cat.h"
#include "tools/cli/collection_log.h"
#include "tools/cli/commands.h"
#include "tools/base/parallel.h"
#include "tools/render/format.h"
#include "tools/collect/address.h"
#include "tools/collect/collection.h"
#include "tools/collect/rclone.h"
#include "tools/collect/slurm.h"
#include "tools/collect/ssh.h"

namespace vramtrace {
namespace {

constexpr int kExitIncomplete = 1;
constexpr const char* kNoTraces = "there is no .vramtrace file";

struct Task {
  std::string subject;  // What to name if it fails.
  std::function<void()> work;
};

class Collector {
 public:
  explicit Collector(const CollectOptions& options)
      : options_(options), timeout_(options.timeout_s) {}

  CollectionLog::Counts Run(const std::vector<Address>& addresses) {
    std::vector<std::vector<Task>> plans(addresses.size());
    std::vector<Task> tasks;
    tasks.reserve(addresses.size());
    for (size_t i = 0; i < addresses.size(); ++i)
      tasks.push_back({options_.sources[i], [&, i] { plans[i] = Plan(addresses[i]); }});
    RunInParallel(tasks);
    tasks.clear();
    for (const std::vector<Task>& plan : plans) tasks.insert(tasks.end(), plan.begin(), plan.end());
    RunInParallel(tasks);
    return log_.Finish();
  }

 private:
  // One task for each host, which has one connection, and one for each object.
  std::vector<Task> Plan(const Address& address) {
    std::vector<Task> tasks;
    if (address.kind == Address::Kind::kRclone) {
      for (const rclone::Object& object : rclone::List(address.path, timeout_)) {
        tasks.push_back({object.path, [this, object] {
                           rclone::Trace trace(object, timeout_);
                           Fetch(object.name, trace);
                         }});
      }
      if (tasks.empty()) throw std::runtime_error(kNoTraces);
      log_.Found(tasks.size());
      return tasks;
    }
    const bool is_job = address.kind == Address::Kind::kSlurmJob;
    for (const std::string& host :
         is_job ? NodesOfSlurmJob(address.place, timeout_) : std::set{address.place}) {
      tasks.push_back({host + ":" + address.path,
                       [this, host, path = address.path] { FetchFromHost(host, path); }});
    }
    return tasks;
  }

  void FetchFromHost(const std::string& host, const std::string& where) {
    SshSession session(options_.ssh, host, timeout_);
    const std::vector<std::string> paths = session.List(where);
    if (paths.empty()) throw std::runtime_error(kNoTraces);
    log_.Found(paths.size());
    for (const std::string& path : paths) {
      try {
        Fetch(std::filesystem::path(path).filename(), *session.Open(path));
      } catch (const ChildFailure&) {
        throw;
      } catch (const std::exception& error) {
        log_.Fail(absl::StrCat(host, ":", path), error.what());
      }
    }
  }

  void Fetch(const std::string& name, RemoteTrace& trace) {
    const auto advance = [&](uint64_t arrived, uint64_t left) {
      log_.Advance(name, arrived, left);
    };
    log_.Done(name, FetchInto(options_.folder, name, trace, advance));
  }

  void RunInParallel(const std::vector<Task>& tasks) {
    const auto run = [&](size_t number) {
      try {
        tasks[number].work();
      } catch (const std::exception& error) {
        log_.Fail(tasks[number].subject, error.what());
      }
    };
    InParallel(tasks.size(), run, options_.parallel);
  }

  const CollectOptions& options_;
  const Timeout timeout_;
  CollectionLog log_;
};

}  // namespace

int Collect(const CollectOptions& options) {
  std::vector<Address> addresses;
  for (const std::string& source : options.sources) {
    const std::optional<Address> address = ParseAddress(source);
    if (!address)
      return UsageError(source + ": expected HOST:PATH, slurm:JOB:PATH or rclone:REMOTE:PATH");
    addresses.push_back(*address);
  }
  umask(S_IRWXG | S_IRWXO);
  (void)std::signal(SIGCHLD, SIG_DFL);  // Left ignored, it would hide how ssh and rclone ended.

  const CollectionLog::Counts counts = Collector(options).Run(addresses);
  const bool has_traces = counts.fetched + counts.present != 0;
  std::vector<std::string> lines;
  if (has_traces) {
    lines.push_back(absl::StrCat(
        "Fetched ", Counted(counts.fetched, "trace"), " (", FormatBytes(counts.bytes), ") into ",
        options.folder,
        counts.present == 0 ? "" : absl::StrCat("; ", counts.present, " already there"), "."));
  }
  if (counts.failures != 0 && counts.found != 0) {
    lines.push_back(absl::StrCat(Counted(counts.failures, "failure"),
                                 ". The same command goes on from where this one stopped."));
  }
  if (Print(JoinLines(lines)) != 0 || !has_traces) return kExitBadInput;
  return counts.failures == 0 ? 0 : kExitIncomplete;
}

}  // namespace vramtrace
