#include "tools/fit/fit.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "tools/cli/commands.h"
#include "tools/cli/console.h"
#include "tools/cli/inputs.h"
#include "tools/cli/job_inputs.h"
#include "tools/cli/output_file.h"
#include "tools/fit/cards.h"
#include "tools/fit/fix_search.h"
#include "tools/fit/real_run.h"
#include "tools/render/fit_text.h"
#include "tools/report/report.h"
#include "tools/sandbox/confined_job.h"

namespace vramtrace {
namespace {

namespace fs = std::filesystem;

constexpr int kExitDoesNotFit = 1;
constexpr int kExitUnknown = 3;

struct FitOptions {
  std::optional<std::string> gpu;
  std::optional<std::string> like;
  std::vector<std::string> vary;
  int gpu_count = 0;
  int steps = 0;
  bool fix = false;
  bool to_end = false;
  bool allow_network = false;
  bool no_sandbox = false;
  bool passthrough = false;
  std::vector<std::string> writable;
  std::string folder;
  std::optional<std::string> report;
  bool json = false;
  std::span<char*> command;
};

std::atomic<bool> is_interrupted = false;

// The job is then stopped, its scratch space is removed, and what is known is answered.
void CatchInterruptions() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    (void)std::signal(signal, [](int) { is_interrupted = true; });
  }
  (void)std::signal(SIGPIPE, [](int) {});
  (void)std::signal(SIGCHLD, SIG_DFL);
}

fit::JobOptions JobOptionsOf(const FitOptions& options) {
  using fit::Extent;
  const Extent::Kind kind = options.to_end || options.passthrough ? Extent::kToEnd
                            : options.steps != 0                  ? Extent::kSteps
                                                                  : Extent::kUntilSteady;
  return {.command = {options.command.begin(), options.command.end()},
          .settings = {},
          .extent = {kind, static_cast<uint64_t>(options.steps)},
          .gpu_count = options.gpu_count,
          .has_sandbox = !options.no_sandbox,
          .has_network = options.allow_network,
          .writable = options.writable,
          .on_output = RelayOutput,
          .on_progress = [](const FitProgress& progress) { ShowStatus(RenderText(progress)); },
          .is_interrupted = &is_interrupted};
}

void KeepTraces(const fit::Trial& trial, const fs::path& folder) {
  fs::create_directories(folder);
  for (const fs::path path : trial.traces) fs::copy_file(path, folder / path.filename());
}

// For a job that judges itself, as a test suite does.
int PassThrough(const FitOptions& options, fit::JobOptions job, const Card& card) {
  job.on_output = [](std::string_view text) { WriteAll(STDOUT_FILENO, text); };
  job.on_progress = [](const FitProgress&) {};
  const fit::Trial trial = fit::Launcher(std::move(job)).Run({.card = card, .overcommits = false});
  if (!options.folder.empty()) KeepTraces(trial, options.folder);
  if (trial.stop != StopReason::kEnded) {
    Warn(trial.stop == StopReason::kNoCuda
             ? "this PyTorch was built without CUDA, so it cannot be simulated"
             : "the job was stopped before its end");
    return kExitUnknown;
  }
  return WIFEXITED(trial.wait_status) ? WEXITSTATUS(trial.wait_status)
                                      : 128 + WTERMSIG(trial.wait_status);
}

int WriteFitReport(const std::string& path, const fit::Findings& findings) {
  return WriteOutput(path, kReportSignature, [&](const ByteSink& sink) {
    const std::vector<std::string>& traces =
        findings.exact ? findings.exact->traces : findings.whole.traces;
    std::optional<AnalyzedJob> job = traces.empty() ? std::nullopt : ReadJob(traces);
    WriteReport(job ? *std::move(job) : AnalyzedJob(), ReopenTrace, sink, &findings.answer);
    return 0;
  });
}

int Simulate(const FitOptions& options, fit::JobOptions job, const fit::Query& query) {
  if (!options.folder.empty()) {
    fs::create_directories(options.folder);
    Checked(access(options.folder.c_str(), W_OK), options.folder);
  }
  CatchInterruptions();
  if (options.passthrough && query.card) return PassThrough(options, std::move(job), *query.card);
  const fit::Launcher launcher(std::move(job));
  fit::Findings findings = fit::Fit(launcher, query);
  if (options.fix) fit::SearchForFix(launcher, findings);
  EndRelayedLine();
  if (!options.folder.empty()) {
    // Where the job does not fit, `explain` should see it run out.
    KeepTraces(findings.exact.value_or(findings.whole), options.folder);
    if (findings.exact) KeepTraces(findings.whole, fs::path(options.folder) / "whole-run");
  }
  const FitAnswer& answer = findings.answer;
  if (const int status = options.json ? Print(RenderJson(answer)) : Print(RenderText(answer))) {
    return status;
  }
  if (const int status = options.report ? WriteFitReport(*options.report, findings) : 0)
    return status;
  return answer.lead.verdict == Verdict::kFits      ? 0
         : answer.lead.verdict == Verdict::kUnknown ? kExitUnknown
                                                    : kExitDoesNotFit;
}

int Fit(const FitOptions& options) try {
  fit::JobOptions job = JobOptionsOf(options);
  fit::Query query;
  const auto variables = fit::ParseVariables(options.vary, job.command);
  if (!variables.ok()) return UsageError(absl::StrCat("--vary: ", variables.status().message()));
  query.variables = *variables;
  if (options.gpu) {
    const absl::StatusOr<Card> card = fit::ParseCard(*options.gpu);
    if (!card.ok()) return UsageError(absl::StrCat("--gpu: ", card.status().message()));
    query.card = *card;
  }
  const std::optional<SelectedTrace> real =
      options.like ? SelectTrace(*options.like) : std::nullopt;
  if (options.like && !real) return kExitBadInput;
  if (real) {
    query.real_run = real->trace.get();
    job.settings = fit::SettingsOfRun(real->diagnosis);
    if (!query.card) query.card = fit::CardOfRun(*real->trace, real->diagnosis);
    if (!query.card) return UsageError("--like: that does not show its GPU, so give --gpu too");
  }
  if (!query.card &&
      std::ranges::any_of(*variables, [](const auto& each) { return each.list.empty(); })) {
    return UsageError("--vary: a range is searched on one card, so give --gpu or --like");
  }
  if (options.fix && (!query.card || !variables->empty()))
    return UsageError(
        "--fix: it takes one command and one card, so give --gpu or --like, and no --vary");
  return Simulate(options, std::move(job), query);
} catch (const sandbox::Unavailable& error) {
  return UsageError(absl::StrCat("this system cannot keep the job from your files (", error.what(),
                                 "); that takes Linux 5.13 with Landlock, and ptrace. A simulated "
                                 "job saves garbage. If it can "
                                 "overwrite nothing that you need, add --no-sandbox"));
}

}  // namespace

Command AddFit(CLI::App& app) {
  static FitOptions options;
  CLI::App* command = app.add_subcommand("fit", "Say whether a command fits on a GPU, with no GPU");
  command
      ->add_option("--gpu", options.gpu,
                   "A name, a size or both: H100, 24G, A100-40:38.5G (default: rank all)")
      ->type_name("CARD");
  command->add_option("--like", options.like, "Take the card and settings from a real run's trace")
      ->type_name("FILE");
  command
      ->add_option("--vary", options.vary,
                   "Put values in place of {NAME}: NAME=LO..HI or NAME=A,B,C")
      ->type_name("SPEC")
      ->allow_extra_args(false);
  command
      ->add_option("--gpu-count", options.gpu_count,
                   "How many GPUs the job sees (default: 1, or as its launcher asks)")
      ->type_name("N")
      ->check(CLI::Range(1, 16).description(""));
  CLI::Option* steps = command
                           ->add_option("--steps", options.steps,
                                        "Stop after N steps (default: once memory is steady)")
                           ->type_name("N")
                           ->check(CLI::Range(1, INT32_MAX).description(""));
  command->add_flag("--fix", options.fix,
                    "If it does not fit, find the cheapest changes with which it does");
  command->add_flag("--to-end", options.to_end, "Run the job until it ends")->excludes(steps);
  command->add_flag("--allow-network", options.allow_network,
                    "Let the job download, and also upload");
  command->add_flag("--no-sandbox", options.no_sandbox,
                    "Let the job change your files, and reach the network");
  command->add_option("-o,--output", options.folder, "Keep the simulation's traces there")
      ->type_name("DIR");
  command->add_option("--allow-write", options.writable, "Keep what the job writes in this folder")
      ->type_name("DIR")
      ->allow_extra_args(false);
  command->add_option("--report", options.report, "Also draw the answer in an HTML file")
      ->type_name("FILE");
  command->add_flag("--json", options.json, "Answer in JSON");
  command
      ->add_flag("--passthrough", options.passthrough,
                 "Give no answer, but the job's own output and exit status")
      ->needs("--gpu")
      ->excludes("--vary", "--fix", "--steps", "--json", "--report");
  command->footer(
      "The command follows the options. It runs on a simulated GPU, and what it writes is thrown "
      "away.\n"
      "Exits with 0 if it fits, 1 if it does not or may not, and 3 if the simulation cannot tell.\n"
      "Examples:\n  vramtrace fit --gpu H100 -- python train.py\n"
      "  vramtrace fit --gpu A100-40 --vary bs=1..64 -- python train.py --batch {bs}");
  return {command, [] { return Fit(options); }, &options.command};
}

}  // namespace vramtrace
