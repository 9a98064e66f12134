#ifndef VRAMTRACE_TOOLS_ANALYSIS_PROCESS_INFO_H_
#define VRAMTRACE_TOOLS_ANALYSIS_PROCESS_INFO_H_

#include "tools/model/diagnosis.h"

// What a trace says of its process without a replay.
namespace vramtrace {

// Fills in whose trace it is, and how much of the run it covers.
void DescribeTrace(const TraceReader& trace, Diagnosis& diagnosis);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ANALYSIS_PROCESS_INFO_H_
