#ifndef VRAMTRACE_TOOLS_ANALYSIS_SINCE_MARK_H_
#define VRAMTRACE_TOOLS_ANALYSIS_SINCE_MARK_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "tools/model/device.h"
#include "trace_format/read/reader.h"

namespace vramtrace {

// The number of the event at which the phase first began, if the trace has one.
std::optional<uint64_t> FirstMark(TraceReader& trace, std::string_view phase);

struct PeakSince {
  const DeviceSummary* device = nullptr;  // Null if there is none.
  uint64_t event = 0;
};
// Where and when the blocks that were allocated from event number `since` on took the most.
PeakSince FindPeakSince(TraceReader& trace, std::span<const DeviceSummary> devices, uint64_t since);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ANALYSIS_SINCE_MARK_H_
