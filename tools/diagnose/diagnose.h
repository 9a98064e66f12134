#ifndef VRAMTRACE_TOOLS_DIAGNOSE_DIAGNOSE_H_
#define VRAMTRACE_TOOLS_DIAGNOSE_DIAGNOSE_H_

#include <vector>

#include "tools/diagnose/diagnosis.h"
#include "trace_format/reader.h"

namespace vramtrace {

// Replays the whole trace once, then the stretches around its peak and its failure.
Diagnosis Measure(TraceReader& trace);

// Also follows the job's steps for leaks and spikes, and tries changes against its failure.
Diagnosis Diagnose(TraceReader& trace);

// The process that explains a job has the earliest fatal failure, else the earliest other failure,
// else a leak, else a trace that leaves the question open, else the highest peak.
bool Precedes(const Diagnosis& first, const Diagnosis& second);

// Adds what takes all of a job's processes to know: which neighbours are its ranks, and so the
// fixes. Then sorts them by Precedes.
void ConcludeJob(std::vector<Diagnosis>& processes);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_DIAGNOSE_DIAGNOSE_H_
