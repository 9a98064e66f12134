#ifndef VRAMTRACE_TOOLS_DIAGNOSE_GARBAGE_H_
#define VRAMTRACE_TOOLS_DIAGNOSE_GARBAGE_H_

#include <optional>

#include "tools/diagnose/diagnosis.h"
#include "tools/diagnose/sites.h"

namespace vramtrace {

// The run of Python's cycle collector that freed most of a device's memory, if that was much.
std::optional<Garbage> FindGarbage(TraceReader& trace, const DeviceSummary& device, Sites& sites);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_DIAGNOSE_GARBAGE_H_
