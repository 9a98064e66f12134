#ifndef VRAMTRACE_TOOLS_COLLECT_SLURM_H_
#define VRAMTRACE_TOOLS_COLLECT_SLURM_H_

#include <set>
#include <string>

#include "tools/collect/child.h"

namespace vramtrace {

// Every node that a job has run on, before a requeue too. Throws if Slurm names none.
std::set<std::string> NodesOfSlurmJob(const std::string& job, Timeout timeout);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_COLLECT_SLURM_H_
