#include <map>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "tools/analysis/breakdown.h"
#include "tools/cli/commands.h"
#include "tools/cli/console.h"
#include "tools/cli/job_inputs.h"
#include "tools/cli/peak_check.h"
#include "tools/cli/progress_bar.h"
#include "tools/cli/quantities.h"
#include "tools/render/breakdown_text.h"
#include "tools/render/format.h"

namespace vramtrace {
namespace {

struct DiffOptions {
  std::string before;
  std::string after;
  std::optional<std::string> fail_over;
  Grouping by = Grouping::kLine;
  size_t rows = 15;
  bool json = false;
};

Breakdown AtPeak(const SelectedTrace& selected, Grouping grouping) {
  const DeviceSummary device = selected.diagnosis.main_device.value_or(DeviceSummary());
  return BreakDown(*selected.trace, device, device.peaks.live.at.event, grouping);
}

int Diff(const DiffOptions& options) {
  const ProgressBar bar({options.before, options.after});
  const absl::StatusOr<uint64_t> allowed = ParseSize(options.fail_over.value_or("0"));
  if (!allowed.ok()) return UsageError(absl::StrCat("--fail-over: ", allowed.status().message()));
  const std::optional<SelectedTrace> before = SelectTrace(options.before);
  const std::optional<SelectedTrace> after = before ? SelectTrace(options.after) : std::nullopt;
  if (!before || !after) return kExitBadInput;

  const Breakdown first = AtPeak(*before, options.by);
  const Breakdown second = AtPeak(*after, options.by);
  const std::vector<Change> changes = Compare(first, second);
  const Comparison comparison{before->diagnosis, after->diagnosis, changes, options.by};
  const int status =
      options.json ? Print(RenderJson(comparison)) : Print(RenderText(comparison, options.rows));
  if (status != 0 || !options.fail_over) return status;

  if (const uint64_t growth = SaturatingSub(second.bytes, first.bytes); growth > *allowed) {
    Warn(absl::StrCat("the peak grew by ", FormatBytes(growth), ", which is over ",
                      FormatBytes(*allowed)));
    return kExitCheckFailed;
  }
  if (after->diagnosis.failure && !before->diagnosis.failure) {
    Warn("the second run ran out of memory, and the first did not");
    return kExitCheckFailed;
  }
  return RefuseUnfinishedRun(after->diagnosis, "the second run").value_or(0);
}

}  // namespace

Command AddDiff(CLI::App& app) {
  static DiffOptions options;
  CLI::App* command = app.add_subcommand("diff", "Compare two runs' peaks");
  command->add_option("A", options.before, kOneInput)->required();
  command->add_option("B", options.after, "The run to compare with it")->required();
  command
      ->add_option("--fail-over", options.fail_over,
                   "Exit 1 if B's peak is higher by more than this, or B crashed")
      ->type_name("SIZE");
  static const std::map<std::string, Grouping> kGroupings = {{"line", Grouping::kLine},
                                                             {"category", Grouping::kCategory},
                                                             {"kind", Grouping::kCategory},
                                                             {"module", Grouping::kModule}};
  command
      ->add_option_function<std::string>(
          "--by", [](const std::string& name) { options.by = kGroupings.at(name); },
          "What to compare (default: line)")
      ->check(CLI::IsMember(kGroupings));
  command->add_option("-n,--rows", options.rows, "How many rows to show")->capture_default_str();
  command->add_flag("--json", options.json, "Answer in JSON, with every row");
  command->footer("Example:\n  vramtrace diff main-traces/ branch-traces/ --fail-over 200M");
  return {command, [] { return Diff(options); }};
}

}  // namespace vramtrace
