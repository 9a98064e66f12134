#ifndef VRAMTRACE_TRACE_FORMAT_READ_FINALIZE_H_
#define VRAMTRACE_TRACE_FORMAT_READ_FINALIZE_H_

#include <span>

#include "absl/status/status.h"
#include "trace_format/read/reader.h"

namespace vramtrace {

// Does for a killed process what its writer would have done at exit: seals the tail, adds the
// ending and trims the file. Of a finished trace, only the ending is replaced. The writer must be
// gone. Open the trace again to read the result.
absl::Status FinalizeTrace(TraceReader& trace, const proto::Ending& ending);

// Adds names for native frames to a trace that is finished and whose writer is gone.
absl::Status AppendSymbols(const TraceReader& trace, std::span<const proto::Symbol> symbols);

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_READ_FINALIZE_H_
