#include "tools/fit/launcher.h"

#include <poll.h>
#include <sys/wait.h>

#include <array>
#include <fstream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "tools/base/trace_folder.h"
#include "tools/fit/downloads.h"
#include "tools/sandbox/confined_job.h"
#include "trace_format/read/finalize.h"

namespace vramtrace::fit {
namespace {

namespace fs = std::filesystem;

constexpr int kPollMs = 50;
constexpr size_t kMostUnshownOutput = 16 * kKiB;
constexpr uint64_t kLeastFreeDisk = 256 * kMiB;

// The loader splits its lists at these.
fs::path ScratchBase() {
  const fs::path usual = fs::canonical(fs::temp_directory_path());
  return usual.native().find_first_of(" :;$") == std::string::npos ? usual : fs::canonical("/tmp");
}

fs::path MadeFolder(const fs::path& path) {
  fs::create_directories(path);
  return fs::canonical(path);
}

fs::path KernelCache(const fs::path& otherwise) {
  const fs::path cache = UserCache() / "vramtrace" / "kernels";
  std::error_code ignored;
  fs::create_directories(cache, ignored);
  return MadeFolder(access(cache.c_str(), W_OK) == 0 ? cache : otherwise);
}

std::vector<std::string> WithValues(std::vector<std::string> command, const Values& values) {
  Values replacements;
  for (const auto& [name, value] : values)
    replacements.emplace_back(absl::StrCat("{", name, "}"), value);
  for (std::string& word : command) absl::StrReplaceAll(replacements, &word);
  return command;
}

std::vector<std::string> Entries(const Environment& environment) {
  std::vector<std::string> entries;
  for (const auto& [name, value] : environment) entries.push_back(absl::StrCat(name, "=", value));
  return entries;
}

// Passes on what comes from the job within the time.
void Relay(int pipe, int milliseconds, const std::function<void(std::string_view)>& show) {
  const absl::Time end = absl::Now() + absl::Milliseconds(milliseconds);
  std::array<char, 1 << 16> buffer{};
  for (pollfd input{pipe, POLLIN, 0}; absl::Now() < end && poll(&input, 1, milliseconds) > 0;) {
    const ssize_t size = read(pipe, buffer.data(), buffer.size());
    if (size <= 0) return absl::SleepFor(absl::Milliseconds(milliseconds) / 10);
    show({buffer.data(), static_cast<size_t>(size)});
  }
}

void CloseTrace(const std::string& path, const std::map<pid_t, int>& wait_statuses) {
  const auto trace = TraceReader::Open(path);
  if (!trace.ok()) return;
  const auto status = wait_statuses.find(static_cast<pid_t>((*trace)->catalog().process().pid()));
  if (status == wait_statuses.end() && (*trace)->coverage() == Coverage::kFinished) return;
  proto::Ending ending;
  ending.set_unix_us((*trace)->catalog().ending().value_or(ending).unix_us());
  if (ending.unix_us() == 0) ending.set_unix_us(absl::ToUnixMicros(absl::Now()));
  if (status != wait_statuses.end() && WIFEXITED(status->second)) {
    ending.set_exit_code(WEXITSTATUS(status->second));
  } else if (status != wait_statuses.end()) {
    ending.set_signal(WTERMSIG(status->second));
  }
  FinalizeTrace(**trace, ending).IgnoreError();
}

void CloseTraces(const Trial& trial, std::map<pid_t, int> wait_statuses) {
  for (auto& [pid, status] : wait_statuses) {
    // We asked it to stop, which a reader of the trace must not take for a crash.
    if (trial.stop != StopReason::kEnded && status == SIGKILL) status = SIGTERM;
  }
  for (const std::string& path : trial.traces) CloseTrace(path, wait_statuses);
}

uint64_t NumberIn(const char* path) {
  uint64_t number = 0;
  return std::ifstream(path) >> number ? number : UINT64_MAX;
}

}  // namespace

Launcher::Launcher(JobOptions options)
    : options_(std::move(options)),
      scratch_(ScratchBase()),
      kernel_cache_(KernelCache(scratch_.path() / "kernels")),
      environment_(SimulatedEnvironment(scratch_.path(), options_.gpu_count)) {
  environment_.insert(options_.settings.begin(), options_.settings.end());
  UseKernelCache(kernel_cache_, environment_);
  SilenceServices(options_.has_network || !options_.has_sandbox, environment_);
  if (options_.extent.kind == Extent::kToEnd) environment_["VRAMTRACE_FIT_TO_END"] = "1";
}

Environment Launcher::EnvironmentFor(const TrialSpec& spec, const fs::path& work) const {
  Environment environment = environment_;
  DescribeCard(spec.card, environment);
  environment["FAKE_GPU_OVERCOMMIT"] = spec.overcommits ? "1" : "0";
  environment["FAKE_GPU_STATE"] = work / "card";
  environment["FAKE_GPU_NOTES"] = work / "notes";
  environment["VRAMTRACE_OUTPUT"] = work;
  MakeChanges(spec.changes, environment);
  return environment;
}

Trial Launcher::Run(const TrialSpec& spec) const {
  Trial trial{.folder = std::make_shared<ScratchFolder>(ScratchBase()), .values = spec.values};
  trial.extent = options_.extent;
  if (spec.is_brief && trial.extent.kind == Extent::kUntilSteady)
    trial.extent.kind = Extent::kBrief;
  const fs::path work = MadeFolder(trial.folder->path() / "work");
  const fs::path written = MadeFolder(trial.folder->path() / "w");  // Short, for sockets' paths.
  const std::string notes = work / "notes";
  std::ofstream(notes).close();
  const auto show = [&](std::string_view text) {
    if (!spec.is_quiet) return options_.on_output(text);
    std::string& kept = trial.unshown_output.append(text);
    kept.erase(0, SaturatingSub(kept.size(), kMostUnshownOutput));
  };

  auto [output, job_output] = Pipe();
  sandbox::Policy policy{written, {work, kernel_cache_}, options_.has_network};
  for (const std::string& folder : options_.writable) policy.writable.push_back(MadeFolder(folder));
  sandbox::ConfinedJob job(
      WithValues(options_.command, spec.values), Entries(EnvironmentFor(spec, work)),
      options_.has_sandbox ? std::optional(policy) : std::nullopt, std::move(job_output));
  Monitor monitor(work, spec.card, trial.extent);
  const auto reason_to_stop = [&]() -> std::optional<StopReason> {
    if (*options_.is_interrupted || (spec.is_cancelled != nullptr && *spec.is_cancelled)) {
      return StopReason::kInterrupted;
    }
    if (fs::space(written).available < kLeastFreeDisk) return StopReason::kDiskFull;
    const Notes so_far = Notes::Read(notes);
    return so_far.torch_without_cuda ? StopReason::kNoCuda : monitor.ReasonToStop(so_far);
  };
  const absl::Time start = absl::Now();
  for (auto on_overflow = spec.on_overflow; !job.HasEnded();) {
    Relay(output.get(), kPollMs, show);
    monitor.Refresh();
    if (monitor.has_overflowed() && on_overflow) std::exchange(on_overflow, nullptr)();
    if (const std::optional<StopReason> reason = reason_to_stop(); reason && !job.HasEnded()) {
      trial.stop = *reason;
      job.Kill();
      break;
    }
    const auto seconds = static_cast<uint64_t>(absl::ToInt64Seconds(absl::Now() - start));
    if (spec.is_cancelled == nullptr) {
      options_.on_progress({spec.values, seconds, monitor.steps(), monitor.peak_live()});
    }
  }
  const sandbox::ConfinedJob::Result result = job.Finish();
  Relay(output.get(), kPollMs, show);

  if (job.overlay() != nullptr && options_.has_network) KeepDownloads(*job.overlay());
  RemoveFolder(written);
  trial.wait_status = result.wait_status;
  trial.peak_ram = result.peak_ram;
  trial.notes = Notes::Read(notes);
  std::ranges::copy(result.refused_addresses, std::back_inserter(trial.notes.network));
  trial.traces = ListTraces(work);
  CloseTraces(trial, result.wait_statuses);
  return trial;
}

uint64_t AvailableRam() {
  uint64_t kib = 0;
  std::ifstream memory("/proc/meminfo");
  for (std::string word; memory >> word && word != "MemAvailable:";) {
  }
  memory >> kib;
  return std::min({kib * kKiB, NumberIn("/sys/fs/cgroup/memory.max") / 2,
                   NumberIn("/sys/fs/cgroup/memory/memory.limit_in_bytes") / 2});
}

}  // namespace vramtrace::fit
