#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "tools/cli/commands.h"
#include "tools/cli/console.h"
#include "tools/cli/job_inputs.h"
#include "tools/cli/progress_bar.h"
#include "tools/cli/quantities.h"
#include "tools/render/what_if_text.h"
#include "tools/replay/what_if.h"

namespace vramtrace {
namespace {

struct ReplayOptions {
  std::string input;
  std::optional<std::string> alloc_conf;
  std::optional<std::string> capacity;
  bool json = false;
};

int Replay(const ReplayOptions& options) {
  const ProgressBar bar({options.input});
  WhatIfQuery query{options.alloc_conf, std::nullopt};
  if (options.capacity) {
    const absl::StatusOr<uint64_t> capacity = ParseSize(*options.capacity);
    if (!capacity.ok())
      return UsageError(absl::StrCat("--capacity: ", capacity.status().message()));
    if (*capacity < kMiB) return UsageError("--capacity needs a unit, as in 24G");
    query.capacity = *capacity;
  }
  const std::optional<SelectedTrace> selected = SelectTrace(options.input);
  if (!selected) return kExitBadInput;
  const absl::StatusOr<WhatIf> answer = RunWhatIf(*selected->trace, selected->diagnosis, query);
  if (!answer.ok()) {
    return UsageError(
        absl::StrCat(absl::IsInvalidArgument(answer.status()) ? "--alloc-conf" : options.input,
                     ": ", answer.status().message()));
  }
  return options.json ? Print(RenderJson(*answer)) : Print(RenderText(*answer));
}

}  // namespace

Command AddReplay(CLI::App& app) {
  static ReplayOptions options;
  CLI::App* command =
      app.add_subcommand("replay", "Replay a trace under other settings or on another GPU");
  command->add_option("INPUT", options.input, kOneInput)->required();
  // An empty one stands for the defaults, and CLI11 would take it for none.
  command
      ->add_option_function<std::string>(
          "--alloc-conf", [](const std::string& text) { options.alloc_conf = text; },
          "Allocator settings, in place of the recorded ones")
      ->type_name("STR");
  command->add_option("--capacity", options.capacity, "The size of the GPU")->type_name("SIZE");
  command->add_flag("--json", options.json, "Answer in JSON");
  command->footer(
      "With neither option, it searches the settings.\nExamples:\n  vramtrace replay traces/\n"
      "  vramtrace replay traces/ --alloc-conf expandable_segments:True --capacity 24G");
  return {command, [] { return Replay(options); }};
}

}  // namespace vramtrace
