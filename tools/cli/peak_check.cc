#include "tools/cli/peak_check.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "tools/cli/console.h"
#include "tools/cli/quantities.h"
#include "tools/fit/environment.h"
#include "tools/model/exit_status.h"
#include "tools/render/format.h"
#include "tools/render/locations.h"

namespace vramtrace {

absl::StatusOr<uint64_t> ParseBudget(const std::optional<std::string>& option) {
  absl::StatusOr<uint64_t> budget = option ? ParseSize(*option) : UINT64_MAX;
  if (budget.ok()) return budget;
  return absl::InvalidArgumentError(absl::StrCat("the budget: ", budget.status().message()));
}

int CheckBudget(const std::string& what, uint64_t bytes, uint64_t budget) {
  if (bytes <= budget) return 0;
  Warn(absl::StrCat(what, ", ", FormatBytes(bytes), ", is over the budget of ",
                    FormatBytes(budget)));
  return kExitCheckFailed;
}

std::optional<int> RefuseUnfinishedRun(const Diagnosis& process, const std::string& run) {
  if (process.failure && process.failure->outcome != Outcome::kSurvived) {
    Warn(run + " ran out of memory");
    return kExitCheckFailed;
  }
  // `fit` stops a job once its memory is steady.
  const bool is_simulated =
      std::ranges::any_of(process.process.environment(),
                          [](const auto& each) { return each.name() == fit::kSimulatedVariable; });
  if (SeverityOf(process) == Severity::kCrash || HostOomOf(process) != nullptr ||
      (EndedBadly(process) && !is_simulated)) {
    Warn(absl::StrCat(run, " ", HowItEnded(process), ", so it may not have reached its peak"));
    return kExitCheckFailed;
  }
  if (!process.failure && process.causes.front().kind == CauseKind::kUndetermined) {
    return UsageError(
        absl::StrCat("the trace does not show all of ", run, ", so its peak may have been higher"));
  }
  return std::nullopt;
}

}  // namespace vramtrace
