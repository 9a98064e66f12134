#ifndef VRAMTRACE_TOOLS_CLI_PEAK_CHECK_H_
#define VRAMTRACE_TOOLS_CLI_PEAK_CHECK_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "tools/model/diagnosis.h"

namespace vramtrace {

inline constexpr int kExitCheckFailed = 1;

// Without one, nothing is over it.
absl::StatusOr<uint64_t> ParseBudget(const std::optional<std::string>& option);
// Gives the exit status, and says so if `what` is over the budget.
int CheckBudget(const std::string& what, uint64_t bytes, uint64_t budget);

// A low peak passes a check only if the run did all its work. If it may not have, this says why
// and gives the exit status. `run` names it: "the second run".
std::optional<int> RefuseUnfinishedRun(const Diagnosis& process, const std::string& run);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_CLI_PEAK_CHECK_H_
