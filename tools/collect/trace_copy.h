#ifndef VRAMTRACE_TOOLS_COLLECT_TRACE_COPY_H_
#define VRAMTRACE_TOOLS_COLLECT_TRACE_COPY_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>

#include "tools/collect/trace_source.h"

namespace vramtrace {

// A trace's CommittedState, as a copy of the trace is to have it.
struct TraceState {
  std::string header;  // For a copy, in which the tail follows the chunks at once.
  uint64_t chunks_end = 0;
  std::string tail;
  bool is_open = false;  // Otherwise the trace has no tail, and a copy would equal it.
};

// Throws if this is not a trace.
TraceState ReadState(TraceSource& trace);

// Hears of the bytes that have come since the last call, and of how many are still to come.
using OnProgress = std::function<void(uint64_t arrived, uint64_t left)>;

// Writes a trace as it stood in `state` to a private file, and returns how many bytes were there
// already. Those are kept only if they end as the source does at that place. After a failure, the
// file holds what has come.
uint64_t CopyTrace(TraceSource& source, const TraceState& state, const std::filesystem::path& to,
                   const OnProgress& on_progress);

// Whether both have the same bytes just before `end`. Those hold event numbers, times and
// addresses, so no other trace has them there.
bool AgreeBefore(uint64_t end, TraceSource& one, TraceSource& other);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_COLLECT_TRACE_COPY_H_
