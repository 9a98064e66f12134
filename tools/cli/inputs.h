#ifndef VRAMTRACE_TOOLS_CLI_INPUTS_H_
#define VRAMTRACE_TOOLS_CLI_INPUTS_H_

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/base/trace_folder.h"
#include "tools/import/input_kind.h"
#include "trace_format/read/input_file.h"
#include "trace_format/read/reader.h"

namespace vramtrace {

// The files that a command's INPUT stands for: itself, or a folder's traces, else its snapshots.
absl::StatusOr<std::vector<std::string>> FilesOf(const std::string& input);

// A file whose kind is known. Standard input can be opened only once.
struct Input {
  std::string path;
  InputKind kind;
  InputFile file;
};
absl::StatusOr<Input> OpenInput(const std::string& path);

// Opens a trace or a PyTorch snapshot, and names its native frames. A log is refused, since it has
// no events.
absl::StatusOr<std::unique_ptr<TraceReader>> OpenEvents(const std::string& path);
absl::StatusOr<std::unique_ptr<TraceReader>> OpenEvents(Input input);

// Null if it cannot be read, which is then said.
std::unique_ptr<TraceReader> ReopenTrace(const std::string& path);

// Prints why `path` could not be read.
void WarnUnreadable(const std::string& path, const absl::Status& status);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_CLI_INPUTS_H_
