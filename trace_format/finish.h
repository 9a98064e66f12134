#ifndef VRAMTRACE_TRACE_FORMAT_FINISH_H_
#define VRAMTRACE_TRACE_FORMAT_FINISH_H_

#include "absl/status/status.h"
#include "trace_format/definitions.h"
#include "trace_format/reader.h"

namespace vramtrace {

// Does for a killed process what its writer would have done at exit: seals the tail, adds the
// ending and trims the file. The writer must be gone. Open the trace again to read the result.
absl::Status FinishTrace(TraceReader& trace, const define::Ending& ending);

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_FINISH_H_
