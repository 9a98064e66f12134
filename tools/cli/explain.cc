#include <algorithm>
#include <optional>

#include "tools/cli/commands.h"
#include "tools/cli/console.h"
#include "tools/cli/job_inputs.h"
#include "tools/cli/peak_check.h"
#include "tools/cli/progress_bar.h"
#include "tools/render/json.h"
#include "tools/render/text.h"

namespace vramtrace {
namespace {

struct ExplainOptions {
  std::vector<std::string> inputs;
  std::optional<std::string> budget;
  bool json = false;
};

int CheckJob(const Answer& answer, uint64_t budget) {
  uint64_t peak = 0;
  for (const Diagnosis& process : answer.processes) {
    for (const DeviceSummary& device : process.devices)
      peak = std::max(peak, device.peaks.live.bytes);
  }
  if (const int status = CheckBudget("the live peak", peak, budget); status != 0) return status;
  for (const Diagnosis& process : answer.processes) {
    if (process.log && !process.failure)
      return UsageError("--budget: a log does not show the peak");
    if (const std::optional<int> status = RefuseUnfinishedRun(process, "the run")) return *status;
  }
  return answer.processes.front().log ? kExitCheckFailed : 0;
}

int Explain(const ExplainOptions& options) {
  const absl::StatusOr<uint64_t> budget = ParseBudget(options.budget);
  if (!budget.ok()) return UsageError(std::string(budget.status().message()));
  const ProgressBar bar(options.inputs);
  const std::optional<AnalyzedJob> job = ReadJob(options.inputs);
  if (!job) return kExitBadInput;
  const int status =
      options.json ? Print(RenderJson(job->answer)) : Print(RenderText(job->answer).Whole());
  return status == 0 && options.budget ? CheckJob(job->answer, *budget) : status;
}

}  // namespace

Command AddExplain(CLI::App& app) {
  static ExplainOptions options;
  CLI::App* command =
      app.add_subcommand("explain", "Give the verdict, the peak and the fragmentation point");
  command
      ->add_option("INPUT", options.inputs,
                   "A trace, a PyTorch snapshot, a folder of either, a log, or -")
      ->required();
  command
      ->add_option("--budget", options.budget,
                   "Exit 1 if the live peak is higher, or the run crashed")
      ->type_name("SIZE");
  command->add_flag("--json", options.json, "Answer in JSON");
  command->footer("Examples:\n  vramtrace explain traces/ --json\n  vramtrace explain error.log");
  return {command, [] { return Explain(options); }};
}

}  // namespace vramtrace
