#include <optional>

#include "tools/cli/commands.h"
#include "tools/cli/console.h"
#include "tools/cli/job_inputs.h"
#include "tools/cli/progress_bar.h"
#include "tools/render/json.h"
#include "tools/render/text.h"

namespace vramtrace {
namespace {

struct ExplainOptions {
  std::vector<std::string> inputs;
  bool json = false;
};

int Explain(const ExplainOptions& options) {
  const ProgressBar bar(options.inputs);
  const std::optional<AnalyzedJob> job = ReadJob(options.inputs);
  if (!job) return kExitBadInput;
  return options.json ? Print(RenderJson(job->answer)) : Print(RenderText(job->answer).Whole());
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
  command->add_flag("--json", options.json, "Answer in JSON");
  command->footer("Examples:\n  vramtrace explain traces/ --json\n  vramtrace explain error.log");
  return {command, [] { return Explain(options); }};
}

}  // namespace vramtrace
