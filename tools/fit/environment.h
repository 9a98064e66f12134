#ifndef VRAMTRACE_TOOLS_FIT_ENVIRONMENT_H_
#define VRAMTRACE_TOOLS_FIT_ENVIRONMENT_H_

#include <filesystem>
#include <map>
#include <string>

#include "tools/model/fit_result.h"

namespace vramtrace::fit {

// It is set in a simulated job, and so shows in the job's traces.
inline constexpr const char* kSimulatedVariable = "VRAMTRACE_SIMULATED";

using Environment = std::map<std::string, std::string>;

// Our own, changed so that a job is recorded and finds only the simulated GPU. It links the
// simulator into `scratch`, since LD_PRELOAD cannot name every path.
Environment SimulatedEnvironment(const std::filesystem::path& scratch, int gpu_count);

// Has compilers keep their kernels there, since what they tune on the simulator is worthless.
void UseKernelCache(const std::filesystem::path& folder, Environment& environment);

// Keeps libraries from publishing a run, and from waiting on a network that is not there.
void SilenceServices(bool has_network, Environment& environment);

// Has the job run as if its script had been changed so.
void MakeChanges(const std::vector<JobChange>& changes, Environment& environment);

void DescribeCard(const Card& card, Environment& environment);

// $XDG_CACHE_HOME, or its default.
std::filesystem::path UserCache();

}  // namespace vramtrace::fit

#endif  // VRAMTRACE_TOOLS_FIT_ENVIRONMENT_H_
