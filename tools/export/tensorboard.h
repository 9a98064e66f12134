#ifndef VRAMTRACE_TOOLS_EXPORT_TENSORBOARD_H_
#define VRAMTRACE_TOOLS_EXPORT_TENSORBOARD_H_

#include <string>
#include <string_view>

#include "tools/base/byte_sink.h"
#include "tools/model/diagnosis.h"
#include "trace_format/read/reader.h"

namespace vramtrace::exports {

// The first record of an event file.
std::string_view TensorBoardOpening();

// Writes one process's memory as scalars: for each step, or for each second if it has no steps. In
// a job of several, each tag ends with `process`.
void WriteTensorBoard(TraceReader& trace, const Diagnosis& diagnosis, const std::string& process,
                      const ByteSink& sink);

}  // namespace vramtrace::exports

#endif  // VRAMTRACE_TOOLS_EXPORT_TENSORBOARD_H_
