#ifndef VRAMTRACE_TOOLS_REPLAY_SIMULATION_H_
#define VRAMTRACE_TOOLS_REPLAY_SIMULATION_H_

#include <span>
#include <vector>

#include "tools/model/replay_result.h"
#include "tools/replay/sim_config.h"
#include "tools/replay/workload.h"

namespace vramtrace {

// Runs the simulations side by side, in one pass over the trace.
std::vector<SimResult> Simulate(TraceReader& trace, const TraceHints& known,
                                std::span<const SimConfig> configs);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_REPLAY_SIMULATION_H_
