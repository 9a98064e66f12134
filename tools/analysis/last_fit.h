#ifndef VRAMTRACE_TOOLS_ANALYSIS_LAST_FIT_H_
#define VRAMTRACE_TOOLS_ANALYSIS_LAST_FIT_H_

#include <optional>

#include "tools/model/diagnosis.h"
#include "tools/analysis/failed_request.h"
#include "trace_format/read/reader.h"

namespace vramtrace {

// The last event after which the request would still have been served, supposing that what others
// held of the device stayed as it was at the failure.
std::optional<EventTime> FindLastFit(TraceReader& trace, const FailedRequest& request,
                                  const Failure& failure);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ANALYSIS_LAST_FIT_H_
