#ifndef VRAMTRACE_TOOLS_DIAGNOSE_RANKS_H_
#define VRAMTRACE_TOOLS_DIAGNOSE_RANKS_H_

#include <optional>
#include <span>

#include "tools/model/diagnosis.h"
#include "tools/model/ranks.h"

namespace vramtrace {

// Sets each rank's `restart`: as its launcher says, or by the runs of that rank that came before.
void CountRestarts(std::span<Diagnosis> processes);

// Holds the first process against the other ranks of its job, in the same restart. Nothing unless
// it has some.
std::optional<Ranks> CompareRanks(std::span<const Diagnosis> processes);

// Marks the other processes at each failure that are among `processes` and belong to the same job.
void RecognizeRanks(std::span<Diagnosis> processes);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_DIAGNOSE_RANKS_H_
