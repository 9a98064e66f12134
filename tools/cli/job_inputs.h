#ifndef VRAMTRACE_TOOLS_CLI_JOB_INPUTS_H_
#define VRAMTRACE_TOOLS_CLI_JOB_INPUTS_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tools/diagnose/job_analyzer.h"
#include "tools/model/diagnosis.h"
#include "trace_format/read/reader.h"

namespace vramtrace {

// Reads traces and snapshots on every core. Logs are read as one, since a job's may be in several
// files. A file that cannot be read is reported, and then there is no answer unless another file
// holds a failure.
std::optional<AnalyzedJob> ReadJob(const std::vector<std::string>& inputs);

// The same for traces alone, with whatever can be read.
Answer DiagnoseAll(const std::vector<std::string>& paths);

// For a command that looks at one process.
struct SelectedTrace {
  std::unique_ptr<TraceReader> trace;
  Diagnosis diagnosis;  // To Depth::kPeaks.
};
// Of a folder, the process that failed first, else the fullest. Says why if there is none.
std::optional<SelectedTrace> SelectTrace(const std::string& input);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_CLI_JOB_INPUTS_H_
