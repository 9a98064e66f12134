#include "absl/strings/str_cat.h"
#include "tools/cli/commands.h"
#include "tools/cli/quantities.h"
#include "tools/cli/subject.h"
#include "tools/analysis/comparison.h"
#include "tools/render/breakdown_text.h"
#include "tools/render/format.h"

namespace vramtrace {
namespace {

constexpr int kExitRegression = 1;

Breakdown AtPeak(const SelectedTrace& subject) {
  const DeviceSummary device = subject.measures.peak.value_or(DeviceSummary());
  return BreakDown(*subject.trace, device, device.peaks.live.at.event, Grouping::kLine);
}

}  // namespace

int Diff(const DiffOptions& options) {
  const absl::StatusOr<uint64_t> allowed = ParseSize(options.fail_over.value_or("0"));
  if (!allowed.ok()) return UsageError(absl::StrCat("--fail-over: ", allowed.status().message()));
  const std::optional<SelectedTrace> before = SelectTrace(options.before);
  const std::optional<SelectedTrace> after = before ? SelectTrace(options.after) : std::nullopt;
  if (!before || !after) return kExitBadInput;

  const Breakdown first = AtPeak(*before);
  const Breakdown second = AtPeak(*after);
  const std::vector<Change> changes = Compare(first, second);
  const Comparison comparison{before->measures, after->measures, changes};
  const int status =
      Print(options.json ? RenderJson(comparison) : RenderText(comparison, options.rows));
  if (status != 0 || !options.fail_over) return status;

  if (const uint64_t growth = SaturatingSub(second.bytes, first.bytes); growth > *allowed) {
    Warn(absl::StrCat("the peak grew by ", FormatBytes(growth), ", which is over ",
                     FormatBytes(*allowed)));
    return kExitRegression;
  }
  if (after->measures.failure && !before->measures.failure) {
    Warn("the second run ran out of memory, and the first did not");
    return kExitRegression;
  }
  if (!after->measures.failure && after->measures.causes.front().kind == CauseKind::kUndetermined) {
    return UsageError("the second trace does not show its whole run, so its peak may have been higher");
  }
  return 0;
}

}  // namespace vramtrace
