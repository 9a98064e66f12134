#ifndef VRAMTRACE_TOOLS_IMPORT_LOG_LOG_ANALYSIS_H_
#define VRAMTRACE_TOOLS_IMPORT_LOG_LOG_ANALYSIS_H_

#include <optional>
#include <string>

#include "tools/diagnose/causes.h"
#include "tools/model/diagnosis.h"
#include "tools/analysis/bfc_dump.h"
#include "tools/model/log_facts.h"

namespace vramtrace::logs {

// What follows from a log. A figure in `diagnosis` is zero where the log has none, so renderers go
// by `facts` for what is known.
struct Answer {
  LogFacts facts;
  Diagnosis diagnosis;
  Partial partial = {};
  bool relies_on_table = false;  // On nvidia-smi's, as a picture of the device without this job.
  std::optional<AddressMap> map = std::nullopt;
  std::string command = {};  // The one that would record the job.
};

Answer Conclude(LogFacts facts);

}  // namespace vramtrace::logs

#endif  // VRAMTRACE_TOOLS_IMPORT_LOG_LOG_ANALYSIS_H_
