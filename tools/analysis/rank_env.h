#ifndef VRAMTRACE_TOOLS_ANALYSIS_RANK_ENV_H_
#define VRAMTRACE_TOOLS_ANALYSIS_RANK_ENV_H_

#include <optional>

#include "trace_format/trace.pb.h"

// What launchers say of a process in its environment.
namespace vramtrace {

std::optional<int> RankOf(const proto::Process& process);
std::optional<int> LocalRankOf(const proto::Process& process);
std::optional<int> WorldSizeOf(const proto::Process& process);
// Zero unless a launcher says that it has restarted the job.
int RestartsBefore(const proto::Process& process);

// Whether the two share a name for their job, and whether they have none that differs.
bool AreOneJob(const proto::Process& first, const proto::Process& second);
bool MayBeOneJob(const proto::Process& first, const proto::Process& second);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ANALYSIS_RANK_ENV_H_
