#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "tools/cli/live_reporter.h"
#include "tools/cli/commands.h"
#include "tools/run/environment.h"
#include "tools/cli/inputs.h"
#include "tools/run/job.h"
#include "tools/cli/job_inputs.h"
#include "tools/run/nothing_recorded.h"
#include "tools/cli/progress_bar.h"
#include "tools/cli/quantities.h"
#include "tools/cli/upload.h"
#include "tools/model/exit_status.h"
#include "tools/render/text.h"
#include "tools/render/format.h"
#include "tools/run/supervisor.h"
#include "tools/symbols/native_names.h"
#include "trace_format/read/finalize.h"

namespace vramtrace {
namespace {

namespace fs = std::filesystem;

// The recorder creates the folder, so that a job which uses no GPU leaves nothing behind.
fs::path ChooseFolder(const std::string& wanted, const std::string& run_name) {
  const std::string fresh = "vramtrace-" + run_name;
  fs::path folder = wanted.empty() ? fresh : wanted;
  fs::path existing = fs::absolute(folder);
  for (std::error_code unreadable; !fs::exists(existing, unreadable);)
    existing = existing.parent_path();
  if (access((existing / ".").c_str(), W_OK | X_OK) == 0) return folder;

  const std::string problem = std::strerror(errno);
  const fs::path elsewhere = fs::temp_directory_path() / fresh;
  Warn(absl::StrCat("cannot write to ", folder.string(), " (", problem, "); using ",
                   elsewhere.string()));
  return elsewhere;
}

absl::Status LimitTraces(const std::string& size) {
  const absl::StatusOr<uint64_t> bytes = ParseSize(size);
  if (!bytes.ok()) return bytes.status();
  if (*bytes < kLeastMaxTraceBytes) {
    return absl::InvalidArgumentError("a trace needs at least " + FormatBytes(kLeastMaxTraceBytes));
  }
  setenv("VRAMTRACE_MAX_SIZE", std::to_string(*bytes).c_str(), 1);
  return absl::OkStatus();
}

// Readies a trace for another machine, which has neither the job's libraries nor its spool.
void MakePortable(const std::string& path) {
  auto trace = TraceReader::Open(path);
  if (!trace.ok() || !(*trace)->WriterIsGone()) return;
  // The overseer never heard of a process in a network namespace of its own.
  if ((*trace)->coverage() == Coverage::kUnfinished && FinalizeTrace(**trace, {}).ok()) {
    trace = TraceReader::Open(path);
    if (!trace.ok()) return;
  }
  const std::vector<proto::Symbol> symbols = LookUpNativeNames((*trace)->catalog(), true);
  if (!symbols.empty()) AppendSymbols(**trace, symbols).IgnoreError();
}

void Conclude(const RunOptions& options, const Supervisor::Heard& heard, const fs::path& folder,
              const std::string& prefix) {
  const auto lost =
      std::ranges::count_if(heard.traces, [](const auto& path) { return !fs::exists(path); });
  if (lost != 0)
    Warn(absl::StrCat("lost ", Counted(lost, "trace"), ", deleted or moved while the job ran"));
  const std::vector<std::string> paths =
      fs::exists(folder) ? ListTraces(folder, prefix) : std::vector<std::string>();
  for (const std::string& inner : heard.inner_folders) {
    Warn("the job ran `vramtrace run` itself, which put its traces in " + inner);
  }
  if (paths.empty() && heard.traces.empty() &&
      (heard.inner_folders.empty() || !heard.errors.empty())) {
    Warn("no process was recorded. " + WhyNothingWasRecorded(options.command, folder, heard.errors));
  }
  const ProgressBar bar(paths);
  std::ranges::for_each(paths, MakePortable);
  const std::vector<Diagnosis> processes = DiagnoseAll(paths);
  if (processes.empty()) return;
  const bool ran_out = SeverityOf(processes.front()) < Severity::kCrash;
  const std::string answer =
      ran_out ? absl::StrCat("\n", RenderText(processes)) : RenderBrief(processes);
  PrintStderr(answer);
  Warn(paths.size() == 1 ? "The trace is " + paths.front() : "The traces are in " + folder.string());
}

}  // namespace

int Run(const RunOptions& options) {
  if (const absl::Status status =
          options.max_size ? LimitTraces(*options.max_size) : absl::OkStatus();
      !status.ok()) {
    return UsageError(absl::StrCat("--max-size: ", status.message()));
  }
  const std::string name = absl::StrCat(
      absl::FormatTime("%Y%m%d-%H%M%S", absl::Now(), absl::LocalTimeZone()), "-", getpid());
  // The prefix tells this run's traces from others in the same folder.
  const std::string prefix = name + "-";
  const fs::path folder = ChooseFolder(options.folder, name);
  Uploader uploader(options.upload, folder, prefix);
  PrepareToRecord(folder, prefix);
  if (options.cupti || options.no_cupti) setenv("VRAMTRACE_CUPTI", options.cupti ? "1" : "0", 1);

  Supervisor supervisor(LiveReporter(), fs::absolute(folder).string() + "/" + prefix);
  const JobResult job = RunJob(
      options.command,
      {.on_start = [&] { supervisor.Start(); }, .on_warning = [&] { uploader.StartInBackground(); }});
  try {
    if (job.start_error != 0) {
      Warn(absl::StrCat(options.command.front(), ": ", std::strerror(job.start_error)));
    } else {
      Conclude(options, supervisor.Finish(job.pid, job.wait_status), folder, prefix);
    }
  } catch (const std::exception& error) {
    Warn(error.what());  // No trouble of ours may replace the job's exit status.
  }
  uploader.Finish();
  return EndAsJobDid(job);
}

}  // namespace vramtrace
