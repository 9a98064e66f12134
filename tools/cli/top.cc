#include "absl/strings/str_cat.h"
#include "tools/cli/commands.h"
#include "tools/cli/quantities.h"
#include "tools/cli/subject.h"
#include "tools/analysis/breakdown.h"
#include "tools/render/breakdown_text.h"
#include "tools/render/format.h"

namespace vramtrace {
namespace {

struct NamedMoment {
  uint64_t event;
  std::string name;
};

absl::StatusOr<NamedMoment> MomentOf(const std::string& at, const SelectedTrace& subject,
                                     const DeviceSummary& device) {
  const std::optional<Failure>& failure = subject.measures.failure;
  if (at == "peak") return NamedMoment{device.peaks.live.at.event, "the peak"};
  if (at == "end") return NamedMoment{SaturatingSub(subject.trace->end_event(), 1), "the end"};
  if (at == "oom") {
    if (!failure) return absl::NotFoundError("--at oom: no failure was recorded");
    return NamedMoment{failure->at.event, "the failure"};
  }
  const std::optional<int64_t> time = ParseTime(at);
  if (!time)
    return absl::InvalidArgumentError(
        "--at takes peak, oom, end, or a time such as 12.5s or 1:02:03");
  const std::optional<uint64_t> event = EventAt(*subject.trace, *time);
  if (!event)
    return absl::NotFoundError(subject.trace->begin_event() != 0
                                   ? "--at: the events of that time were dropped"
                                   : "--at: the trace's first event comes after that time");
  return NamedMoment{*event, FormatTime(*time)};
}

}  // namespace

int Top(const TopOptions& options) {
  const std::optional<SelectedTrace> subject = SelectTrace(options.input);
  if (!subject) return kExitBadInput;
  const std::vector<DeviceSummary>& devices = subject->measures.devices;
  DeviceSummary device = subject->measures.peak.value_or(DeviceSummary());
  if (options.device) {
    const auto chosen = std::ranges::find(devices, *options.device, &DeviceSummary::ordinal);
    if (chosen == devices.end())
      return UsageError(absl::StrCat("the process did not use GPU ", *options.device));
    device = *chosen;
  }
  const absl::StatusOr<NamedMoment> moment = MomentOf(options.at, *subject, device);
  if (!moment.ok()) return UsageError(std::string(moment.status().message()));
  const Breakdown breakdown = BreakDown(*subject->trace, device, moment->event, options.by);
  return Print(options.json ? RenderJson(breakdown)
                            : RenderText(breakdown, moment->name, options.rows));
}

}  // namespace vramtrace
