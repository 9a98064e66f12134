#ifndef VRAMTRACE_TOOLS_REPLAY_SIMULATION_H_
#define VRAMTRACE_TOOLS_REPLAY_SIMULATION_H_

#include <span>
#include <vector>

#include "tools/replay/workload.h"
#include "tools/replay/sim_config.h"

namespace vramtrace {

// Runs the trials side by side, in one pass over the trace.
std::vector<TrialResult> Simulate(TraceReader& trace, const Foreknowledge& known,
                                  std::span<const Trial> trials);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_REPLAY_SIMULATION_H_
