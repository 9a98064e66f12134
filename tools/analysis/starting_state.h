#ifndef VRAMTRACE_TOOLS_ANALYSIS_STARTING_STATE_H_
#define VRAMTRACE_TOOLS_ANALYSIS_STARTING_STATE_H_

#include <cstdint>

#include "trace_format/read/reader.h"

namespace vramtrace {

// A snapshot's trace opens with events that only rebuild what was there before its history. This is
// the number of the first event after those; 0 for a recorded trace.
uint64_t EndOfStartingState(TraceReader& trace);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ANALYSIS_STARTING_STATE_H_
