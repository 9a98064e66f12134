#ifndef VRAMTRACE_TOOLS_CLI_SUBJECT_H_
#define VRAMTRACE_TOOLS_CLI_SUBJECT_H_

#include <memory>
#include <optional>
#include <string>

#include "tools/model/diagnosis.h"
#include "trace_format/read/reader.h"

namespace vramtrace {

// The one process that a command looks at.
struct SelectedTrace {
  std::unique_ptr<TraceReader> trace;
  Diagnosis measures;
};

// Of a folder, the process that `explain` leads with. Says why if there is none.
std::optional<SelectedTrace> SelectTrace(const std::string& input);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_CLI_SUBJECT_H_
