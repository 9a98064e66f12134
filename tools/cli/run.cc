#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "tools/base/shell_quote.h"
#include "tools/cli/commands.h"
#include "tools/cli/console.h"
#include "tools/cli/inputs.h"
#include "tools/cli/job_inputs.h"
#include "tools/cli/progress_bar.h"
#include "tools/cli/quantities.h"
#include "tools/cli/upload.h"
#include "tools/diagnose/diagnose.h"
#include "tools/model/exit_status.h"
#include "tools/render/format.h"
#include "tools/render/text.h"
#include "tools/run/environment.h"
#include "tools/run/job.h"
#include "tools/run/nothing_recorded.h"
#include "tools/run/supervisor.h"
#include "tools/symbols/native_names.h"
#include "trace_format/read/finalize.h"

namespace vramtrace {
namespace {

// Says on standard error what has just gone wrong in a job that is still running, since a notebook
// or a hung job may never end.
class LiveReporter {
 public:
  // Says nothing if the trace shows nothing new. As Supervisor::Alert.
  bool operator()(const std::string& path, bool has_waited);

  bool HasTold(const Diagnosis& process) const {
    const auto told = told_.find(std::filesystem::absolute(process.path));
    return told != told_.end() && process.failure &&
           told->second.failure == process.failure->event();
  }

 private:
  struct Told {
    std::optional<uint64_t> failure;
    int count = 0;
  };

  std::map<std::string, Told> told_;  // By trace.
};

// A job that finds its batch size by failing must not fill its log with us.
constexpr int kMostFailures = 20;

// Otherwise the job is likely to end soon, and then gets its whole answer.
bool GoesOn(const Diagnosis& process) {
  const auto is_cell = [](const ResolvedFrame& place) {
    return place.frame.file().starts_with("Cell In[");
  };
  return process.failure && process.failure->outcome == Outcome::kSurvived &&
         (process.traits.last_request > process.failure->event() ||
          std::ranges::any_of(process.failure->site.stack, is_cell));
}

bool LiveReporter::operator()(const std::string& path, bool has_waited) {
  Told& told = told_[path];
  const auto trace = OpenEvents(path);
  if (!trace.ok()) return true;
  const bool is_running = (*trace)->coverage() != Coverage::kFinished;
  if (is_running && told.count >= kMostFailures) return true;
  const Diagnosis diagnosis = Diagnose(**trace);
  const auto failure = diagnosis.failure ? std::optional(diagnosis.failure->event()) : std::nullopt;
  const bool has_died =
      HostOomOf(diagnosis) != nullptr || (diagnosis.ending && diagnosis.ending->has_signal());
  if (told.failure == failure && !has_died) return true;
  const bool is_exiting = is_running && (*trace)->catalog().exception();
  if (diagnosis.failure && !has_waited && (is_exiting || !GoesOn(diagnosis))) return false;
  told.failure = failure;
  ++told.count;
  PrintStderr(RenderLiveReport(diagnosis));
  return true;
}

struct RunOptions {
  std::string folder;
  std::span<char*> command;  // The end of main's argv, so a null pointer follows it.
  bool cupti = false;
  bool no_cupti = false;
  std::optional<std::string> max_size;
  std::optional<std::string> upload;
};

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
  // The supervisor never heard of a process in a network namespace of its own.
  if ((*trace)->coverage() == Coverage::kUnfinished && FinalizeTrace(**trace, {}).ok()) {
    trace = TraceReader::Open(path);
    if (!trace.ok()) return;
  }
  const std::vector<proto::Symbol> symbols = LookUpNativeNames((*trace)->catalog(), true);
  if (!symbols.empty()) AppendSymbols(**trace, symbols).IgnoreError();
}

void SuggestFit(const Diagnosis& lead, std::span<char*> command) {
  if (!lead.failure || lead.failure->outcome == Outcome::kSurvived || !lead.needs ||
      !(lead.Blames(CauseKind::kCapacity) || lead.Blames(CauseKind::kFragmentation))) {
    return;
  }
  std::string words = absl::StrCat("vramtrace fit --like ", ShellQuote(lead.path), " --fix --");
  for (const char* word : command) absl::StrAppend(&words, " ", ShellQuote(word));
  Warn("To settle what it needs, and what makes it fit, with no GPU:");
  PrintStderr({Indented(words)});
}

void ExplainRun(const RunOptions& options, const Supervisor::Heard& heard, const fs::path& folder,
                const std::string& prefix, const LiveReporter& reporter) {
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
    Warn("no process was recorded. " +
         WhyNothingWasRecorded(options.command, folder, heard.errors));
  }
  const ProgressBar bar(paths);
  std::ranges::for_each(paths, MakePortable);
  const Answer answer = DiagnoseAll(paths);
  const std::vector<Diagnosis>& processes = answer.processes;
  if (processes.empty()) return;
  const Severity severity = SeverityOf(processes.front());
  const bool ran_out = severity < Severity::kCrash && !(severity == Severity::kSurvivedFailure &&
                                                        reporter.HasTold(processes.front()));
  if (ran_out) PrintStderr({Line()});
  PrintStderr(ran_out ? RenderText(answer).Whole() : RenderBrief(processes));
  if (ran_out) SuggestFit(processes.front(), options.command);
  Warn(paths.size() == 1 ? "The trace is " + paths.front()
                         : "The traces are in " + folder.string());
}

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

  LiveReporter reporter;
  Supervisor supervisor(std::ref(reporter), fs::absolute(folder).string() + "/" + prefix);
  const JobResult job =
      RunJob(options.command, {.on_start = [&] { supervisor.Start(); },
                               .on_warning = [&] { uploader.StartInBackground(); }});
  try {
    if (job.start_error != 0) {
      Warn(absl::StrCat(options.command.front(), ": ", std::strerror(job.start_error)));
    } else {
      ExplainRun(options, supervisor.Finish(job.pid, job.wait_status), folder, prefix, reporter);
    }
  } catch (const std::exception& error) {
    Warn(error.what());  // No trouble of ours may replace the job's exit status.
  }
  uploader.Finish();
  return EndAsJobDid(job);
}

}  // namespace

Command AddRun(CLI::App& app) {
  static RunOptions options;
  CLI::App* command = app.add_subcommand("run", "Trace a command; on an OOM, explain it");
  command
      ->add_option("-o,--output", options.folder, "Folder for the traces (default: a new one here)")
      ->type_name("DIR");
  command
      ->add_option("--max-size", options.max_size,
                   "The most disk that one trace may take (default: 1G)")
      ->type_name("SIZE");
  command->add_option("--upload", options.upload, "Copy the traces there at the end, with rclone")
      ->type_name("REMOTE");
  CLI::Option* cupti = command->add_flag("--cupti", options.cupti,
                                         "Also use CUPTI, which sees memory that the hooks miss");
  command
      ->add_flag("--no-cupti", options.no_cupti, "Never start CUPTI, even if the hooks miss memory")
      ->excludes(cupti);
  command->footer(
      "The command follows the options.\nExamples:\n  vramtrace run python train.py --epochs 3\n"
      "  vramtrace run -o traces torchrun --nproc-per-node 8 train.py");
  return {command, [] { return Run(options); }, &options.command};
}

}  // namespace vramtrace
