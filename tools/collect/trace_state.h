#ifndef VRAMTRACE_TOOLS_COLLECT_TRACE_STATE_H_
#define VRAMTRACE_TOOLS_COLLECT_TRACE_STATE_H_

#include <cstdint>
#include <string>

#include "tools/collect/trace_source.h"

namespace vramtrace {

// The parts of a trace that its writer changes in place, as they stood at one moment. The chunks
// between them never change, so they can be copied afterwards, however long that takes.
struct TraceState {
  std::string header;  // For a copy, in which the tail follows the chunks at once.
  uint64_t chunks_end = 0;
  std::string tail;
  bool is_open = false;  // Otherwise the trace has no tail, and a copy would equal it.
};

// Throws if this is not a trace.
TraceState ReadState(TraceSource& trace);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_COLLECT_TRACE_STATE_H_
