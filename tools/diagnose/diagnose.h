#ifndef VRAMTRACE_TOOLS_DIAGNOSE_DIAGNOSE_H_
#define VRAMTRACE_TOOLS_DIAGNOSE_DIAGNOSE_H_

#include <vector>

#include "tools/diagnose/diagnosis.h"
#include "trace_format/reader.h"

namespace vramtrace {

// Replays the whole trace once, then the stretches around its peak and its failure.
Diagnosis Diagnose(TraceReader& trace);

// Adds what takes all of a job's processes to know: which neighbours are its ranks, and so the
// fixes. Then puts first the process that explains the job: the earliest fatal failure, else the
// earliest other failure, else one whose trace leaves the question open, else the one with the
// highest peak.
void ConcludeJob(std::vector<Diagnosis>& processes);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_DIAGNOSE_DIAGNOSE_H_
