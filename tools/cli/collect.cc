#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <mutex>
#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "tools/base/parallel.h"
#include "tools/cli/commands.h"
#include "tools/cli/console.h"
#include "tools/collect/address.h"
#include "tools/collect/collection.h"
#include "tools/collect/rclone.h"
#include "tools/collect/ssh.h"
#include "tools/render/format.h"

namespace vramtrace {
namespace {

// Tells on standard error how a collection goes, and keeps its counts. Any thread may call it.
class CollectionLog {
 public:
  struct Counts {
    size_t found = 0;
    size_t fetched = 0;
    size_t present = 0;
    size_t failures = 0;
    uint64_t bytes = 0;
  };

  void Found(size_t traces);
  void Advance(const std::string& name, uint64_t arrived, uint64_t left);
  void Done(const std::string& name, const Fetched& result);
  void Fail(const std::string& subject, const std::string& reason);

  Counts Finish();

 private:
  using Clock = std::chrono::steady_clock;

  std::mutex mutex_;
  Counts counts_;
  Clock::time_point last_shown_ = Clock::now();
};

using namespace std::chrono_literals;

void WriteLine(const std::string& line) { PrintStderr({line}); }

void CollectionLog::Found(size_t traces) {
  const std::scoped_lock lock(mutex_);
  counts_.found += traces;
}

void CollectionLog::Advance(const std::string& name, uint64_t arrived, uint64_t left) {
  const std::scoped_lock lock(mutex_);
  counts_.bytes += arrived;
  const bool is_screen = IsScreen(STDERR_FILENO);
  if (Clock::now() - last_shown_ < (is_screen ? 100ms : 5s)) return;
  last_shown_ = Clock::now();
  const std::string line =
      absl::StrCat(counts_.fetched + counts_.present, " of ", Counted(counts_.found, "trace"), ", ",
                   FormatBytes(counts_.bytes), " so far; ", FormatBytes(left), " left of ", name);
  is_screen ? ShowStatus(Printable(line)) : WriteLine(line);
}

void CollectionLog::Done(const std::string& name, const Fetched& result) {
  const std::scoped_lock lock(mutex_);
  ++(result.is_new ? counts_.fetched : counts_.present);
  if (!result.is_new) return;
  WriteLine(absl::StrCat(
      name, ": ", FormatBytes(result.bytes),
      result.resumed_bytes == 0 ? "" : ", resumed after " + FormatBytes(result.resumed_bytes),
      result.is_open ? ", not finished" : ""));
}

void CollectionLog::Fail(const std::string& subject, const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  ++counts_.failures;
  Warn(absl::StrCat(subject, ": ", reason));
}

CollectionLog::Counts CollectionLog::Finish() {
  const std::scoped_lock lock(mutex_);
  ShowStatus("");
  return counts_;
}

struct CollectOptions {
  std::vector<std::string> sources;
  std::string folder = "traces";
  std::string ssh = "ssh";
  int parallel = 8;
  int timeout_s = 30;
};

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
  Lines lines;
  if (has_traces) {
    lines.emplace_back(absl::StrCat(
        "Fetched ", Counted(counts.fetched, "trace"), " (", FormatBytes(counts.bytes), ") into ",
        options.folder,
        counts.present == 0 ? "" : absl::StrCat("; ", counts.present, " already there"), "."));
  }
  if (counts.failures != 0 && counts.found != 0) {
    lines.emplace_back(absl::StrCat(Counted(counts.failures, "failure"),
                                    ". The same command goes on from where this one stopped."));
  }
  if (Print(lines) != 0 || !has_traces) return kExitBadInput;
  return counts.failures == 0 ? 0 : kExitIncomplete;
}

}  // namespace

Command AddCollect(CLI::App& app) {
  static CollectOptions options;
  CLI::App* command = app.add_subcommand("collect", "Fetch traces from nodes or object storage");
  command->add_option("SOURCE", options.sources, "HOST:PATH, slurm:JOB:PATH or rclone:REMOTE:PATH")
      ->required();
  command->add_option("-o,--output", options.folder, "Folder for the traces")
      ->type_name("DIR")
      ->capture_default_str();
  command->add_option("--ssh", options.ssh, "The ssh command, with any options")
      ->type_name("COMMAND")
      ->capture_default_str();
  command->add_option("-j,--parallel", options.parallel, "How many sources to fetch at once")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  command
      ->add_option("--timeout", options.timeout_s, "Give up on a source that is silent this long")
      ->type_name("SECONDS")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  command->footer(
      "Examples:\n  vramtrace collect node1:/tmp/traces node2:/tmp/traces\n"
      "  vramtrace collect slurm:4182:/tmp/traces -o job-4182");
  return {command, [] { return Collect(options); }};
}

}  // namespace vramtrace
