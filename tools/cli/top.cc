#include <algorithm>
#include <map>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "tools/analysis/breakdown.h"
#include "tools/analysis/holders.h"
#include "tools/analysis/since_mark.h"
#include "tools/cli/commands.h"
#include "tools/cli/console.h"
#include "tools/cli/job_inputs.h"
#include "tools/cli/peak_check.h"
#include "tools/cli/progress_bar.h"
#include "tools/cli/quantities.h"
#include "tools/render/breakdown_text.h"
#include "tools/render/format.h"
#include "trace_format/secrets.h"

namespace vramtrace {
namespace {

struct TopOptions {
  std::string input;
  std::optional<std::string> at;
  std::optional<std::string> since;
  std::optional<std::string> budget;
  Grouping by = Grouping::kLine;
  std::optional<int> device;
  size_t rows = 15;
  bool json = false;
};

struct NamedMoment {
  uint64_t event;
  std::string name;
};

absl::StatusOr<NamedMoment> MomentOf(const std::string& at, const SelectedTrace& selected,
                                     const DeviceSummary& device) {
  const std::optional<Failure>& failure = selected.diagnosis.failure;
  if (at == "peak") return NamedMoment{device.peaks.live.at.event, "the peak"};
  if (at == "end") return NamedMoment{SaturatingSub(selected.trace->end_event(), 1), "the end"};
  if (at == "oom") {
    if (!failure) return absl::NotFoundError("--at oom: no failure was recorded");
    return NamedMoment{failure->event(), "the failure"};
  }
  const std::optional<int64_t> time = ParseTime(at);
  if (!time)
    return absl::InvalidArgumentError(
        "--at takes peak, oom, end, holders, or a time such as 12.5s or 1:02:03");
  const std::optional<uint64_t> event = EventAt(*selected.trace, *time);
  if (!event)
    return absl::NotFoundError(selected.trace->begin_event() != 0
                                   ? "--at: the events of that time were dropped"
                                   : "--at: the trace's first event comes after that time");
  return NamedMoment{*event, FormatTime(*time)};
}

// Holders are known only for the moments at which the heap was walked.
absl::StatusOr<NamedMoment> MomentOf(const TopOptions& options, const SelectedTrace& selected,
                                     const DeviceSummary& device) {
  if (options.by != Grouping::kHolder && options.at != "holders")
    return MomentOf(options.at.value_or("peak"), selected, device);
  const Catalog::Walk* walk = FullestWalk(selected.trace->catalog());
  if (walk == nullptr) {
    return absl::NotFoundError(
        "this input has no holders. They are recorded in a Python job when a request fails, when "
        "it exits with memory in use, and when it calls vramtrace.holders()");
  }
  if (options.at == "holders") {
    const uint64_t after = selected.trace->catalog().walks().back().header.event();
    return NamedMoment{SaturatingSub(after, 1), "the latest record of holders"};
  }
  if (options.at || selected.diagnosis.failure) {
    return MomentOf(options.at.value_or("oom"), selected, device);
  }
  return NamedMoment{SaturatingSub(walk->header.event(), 1), "the fullest record of holders"};
}

int Show(const TopOptions& options, const Breakdown& breakdown, const std::string& moment) {
  const absl::StatusOr<uint64_t> budget = ParseBudget(options.budget);
  if (!budget.ok()) return UsageError(std::string(budget.status().message()));
  const int status = options.json ? Print(RenderJson(breakdown))
                                  : Print(RenderText(breakdown, moment, options.rows));
  return status != 0 ? status : CheckBudget("live memory", breakdown.bytes, *budget);
}

int ShowPeakSince(const TopOptions& options, const std::string& phase, TraceReader& trace,
                  std::span<const DeviceSummary> devices) {
  const std::optional<uint64_t> mark = FirstMark(trace, HideSecretsInText(phase));
  if (!mark) return UsageError("--since: the trace has no mark of that name");
  const auto [device, event] = FindPeakSince(trace, devices, *mark);
  return Show(
      options,
      BreakDown(trace, device != nullptr ? *device : DeviceSummary(), event, options.by, *mark),
      "the peak of what was allocated since the mark");
}

int Top(const TopOptions& options) {
  const ProgressBar bar({options.input});
  const std::optional<SelectedTrace> selected = SelectTrace(options.input);
  if (!selected) return kExitBadInput;
  const std::vector<DeviceSummary>& devices = selected->diagnosis.devices;
  DeviceSummary device = selected->diagnosis.main_device.value_or(DeviceSummary());
  if (options.device) {
    const auto chosen = std::ranges::find(devices, *options.device, &DeviceSummary::ordinal);
    if (chosen == devices.end())
      return UsageError(absl::StrCat("the process did not use GPU ", *options.device));
    device = *chosen;
  }
  if (options.since) {
    return ShowPeakSince(
        options, *options.since, *selected->trace,
        options.device ? std::span<const DeviceSummary>(&device, 1) : std::span(devices));
  }
  const absl::StatusOr<NamedMoment> moment = MomentOf(options, *selected, device);
  if (!moment.ok()) return UsageError(std::string(moment.status().message()));
  return Show(options, BreakDown(*selected->trace, device, moment->event, options.by),
              moment->name);
}

}  // namespace

Command AddTop(CLI::App& app) {
  static TopOptions options;
  static const std::map<std::string, Grouping> kGroupings = {
      {"line", Grouping::kLine},       {"stack", Grouping::kStack},
      {"module", Grouping::kModule},   {"category", Grouping::kCategory},
      {"library", Grouping::kLibrary}, {"holder", Grouping::kHolder},
      {"tensor", Grouping::kTensor}};
  CLI::App* command = app.add_subcommand("top", "List what holds the memory at one moment");
  command->add_option("INPUT", options.input, kOneInput)->required();
  command
      ->add_option("--at", options.at,
                   "The moment (default: peak; by holder, when they were recorded)")
      ->type_name("peak|oom|end|holders|TIME");
  command
      ->add_option("--since", options.since, "Only what was allocated after this mark, at its peak")
      ->type_name("PHASE")
      ->excludes("--at");
  command
      ->add_option_function<std::string>(
          "--by", [](const std::string& name) { options.by = kGroupings.at(name); },
          "What to group by (default: line)")
      ->check(CLI::IsMember(kGroupings));
  command->add_option("--budget", options.budget, "Exit 1 if the rows add up to more")
      ->type_name("SIZE");
  command->add_option("--device", options.device,
                      "The GPU (default: the failing one, else the fullest)");
  command->add_option("-n,--rows", options.rows, "How many rows to show")->capture_default_str();
  command->add_flag("--json", options.json, "Answer in JSON, with every row");
  command->footer(
      "Examples:\n  vramtrace top traces/ --at oom --by category\n  vramtrace top traces/ --by "
      "holder");
  return {command, [] { return Top(options); }};
}

}  // namespace vramtrace
