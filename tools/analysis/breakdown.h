#ifndef VRAMTRACE_TOOLS_ANALYSIS_BREAKDOWN_H_
#define VRAMTRACE_TOOLS_ANALYSIS_BREAKDOWN_H_

#include <cstdint>
#include <string>
#include <vector>

#include "tools/model/diagnosis.h"

namespace vramtrace {

enum class Grouping : uint8_t { kLine, kStack, kModule, kCategory, kLibrary };

struct Share {
  std::string name;  // Of the module or the library.
  Category category = Category::kUnknown;
  AllocationGroup owner;
};

struct Breakdown {
  Grouping grouping = Grouping::kLine;
  int device = 0;
  EventTime at;
  uint64_t bytes = 0;
  std::vector<Share> shares;  // Largest first.
};

// What is live on a device once event number `event` has happened. By library, that includes the
// memory outside the pools.
Breakdown BreakDown(TraceReader& trace, const DeviceSummary& device, uint64_t event,
                    Grouping grouping);

// The number of the last event at or before this time, if there is one.
std::optional<uint64_t> EventAt(TraceReader& trace, int64_t time_us);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ANALYSIS_BREAKDOWN_H_
