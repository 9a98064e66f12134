#ifndef VRAMTRACE_TOOLS_CLI_JOB_INPUTS_H_
#define VRAMTRACE_TOOLS_CLI_JOB_INPUTS_H_

#include <optional>
#include <string>
#include <vector>

#include "tools/diagnose/job_analyzer.h"
#include "tools/import/log/log_analysis.h"

namespace vramtrace {

// What all the inputs say: that of the logs, or else of the processes.
struct JobAnswer {
  std::optional<logs::Answer> log;
  Findings findings;
};

// Reads traces and snapshots on every core. Logs are read as one, since a job's may be in several
// files. A file that cannot be read is reported, and then there is no answer unless another file
// holds a failure.
std::optional<JobAnswer> ReadJob(const std::vector<std::string>& inputs);

// The same for traces alone, with whatever can be read.
std::vector<Diagnosis> DiagnoseAll(const std::vector<std::string>& paths);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_CLI_JOB_INPUTS_H_
