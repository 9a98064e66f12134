#include "tools/analysis/rank_env.h"

#include <algorithm>
#include <array>
#include <string>

#include "absl/strings/numbers.h"
#include "trace_format/read/catalog.h"

namespace vramtrace {
namespace {

struct Launcher {
  const char* rank;
  const char* world_size;
};

// The innermost first: torchrun is often started by Slurm, and sets RANK as Accelerate and Ray do.
constexpr std::array<Launcher, 5> kLaunchers = {{{"RANK", "WORLD_SIZE"},
                                                 {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                                 {"PMI_RANK", "PMI_SIZE"},
                                                 {"PMIX_RANK", "SLURM_STEP_NUM_TASKS"},
                                                 {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}}};

std::optional<int> NumberIn(const proto::Process& process, const char* variable) {
  int number = 0;
  const bool is_valid =
      absl::SimpleAtoi(std::string(VariableOf(process, variable).value_or("")), &number);
  return is_valid && number >= 0 ? std::optional(number) : std::nullopt;
}

const Launcher* LauncherOf(const proto::Process& process) {
  const auto* found = std::ranges::find_if(
      kLaunchers, [&](const Launcher& each) { return NumberIn(process, each.rank).has_value(); });
  return found == kLaunchers.end() ? nullptr : found;
}

}  // namespace

std::optional<int> RankOf(const proto::Process& process) {
  const Launcher* launcher = LauncherOf(process);
  return launcher != nullptr ? NumberIn(process, launcher->rank) : std::nullopt;
}

std::optional<int> LocalRankOf(const proto::Process& process) {
  return NumberIn(process, "LOCAL_RANK");
}

std::optional<int> WorldSizeOf(const proto::Process& process) {
  const Launcher* launcher = LauncherOf(process);
  return launcher != nullptr ? NumberIn(process, launcher->world_size) : std::nullopt;
}

int RestartsBefore(const proto::Process& process) {
  return std::max(NumberIn(process, "SLURM_RESTART_COUNT").value_or(0),
                  NumberIn(process, "TORCHELASTIC_RESTART_COUNT").value_or(0));
}

bool AreOneJob(const proto::Process& first, const proto::Process& second) {
  return std::ranges::any_of(
      std::array{"VRAMTRACE_PREFIX", "SLURM_JOB_ID", "PMIX_NAMESPACE", "MASTER_PORT"},
      [&](const char* name) {
        return !VariableOf(first, name).value_or("").empty() &&
               VariableOf(first, name) == VariableOf(second, name);
      });
}

bool MayBeOneJob(const proto::Process& first, const proto::Process& second) {
  return std::ranges::all_of(std::array{"SLURM_JOB_ID", "PMIX_NAMESPACE"}, [&](const char* name) {
    return VariableOf(first, name) == VariableOf(second, name);
  });
}

}  // namespace vramtrace
