#ifndef VRAMTRACE_TOOLS_ANALYSIS_ANALYZE_H_
#define VRAMTRACE_TOOLS_ANALYSIS_ANALYZE_H_

#include <vector>

#include "tools/model/diagnosis.h"
#include "trace_format/read/reader.h"

namespace vramtrace {

// Replays the whole trace once, then the stretches around its peak and its failure.
Diagnosis Measure(TraceReader& trace);

// Also follows the job's steps, for leaks and spikes.
Diagnosis Examine(TraceReader& trace);

// Tries changes against the failure that Examine found, if any.
void SeekFixes(TraceReader& trace, Diagnosis& diagnosis);

// Both of those.
Diagnosis Diagnose(TraceReader& trace);

// Adds what takes all of a job's processes to know: which neighbours are its ranks, and so the
// fixes. Then sorts them by Precedes, and holds the first against the other ranks.
void ConcludeJob(std::vector<Diagnosis>& processes);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ANALYSIS_ANALYZE_H_
