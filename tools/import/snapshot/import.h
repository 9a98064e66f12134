#ifndef VRAMTRACE_TOOLS_IMPORT_SNAPSHOT_IMPORT_H_
#define VRAMTRACE_TOOLS_IMPORT_SNAPSHOT_IMPORT_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "trace_format/read/input_file.h"
#include "trace_format/read/reader.h"

namespace vramtrace {

// Turns a PyTorch memory snapshot into a trace, which is known as `path` and is in no folder.
absl::StatusOr<std::unique_ptr<TraceReader>> ImportSnapshot(const std::string& path,
                                                            InputFile& file);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_IMPORT_SNAPSHOT_IMPORT_H_
