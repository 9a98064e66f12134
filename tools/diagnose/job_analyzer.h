#ifndef VRAMTRACE_TOOLS_DIAGNOSE_JOB_ANALYZER_H_
#define VRAMTRACE_TOOLS_DIAGNOSE_JOB_ANALYZER_H_

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "tools/model/diagnosis.h"
#include "trace_format/read/reader.h"

namespace vramtrace {

struct Findings {
  std::vector<Diagnosis> processes;  // The most relevant first.
  std::unique_ptr<TraceReader> lead_trace;
};

// Diagnoses a job's traces, keeping only one of them open: fixes are sought for the process that
// leads, and for no other.
class Examination {
 public:
  // Thread-safe. `number` is the trace's place among the inputs, and settles ties.
  void Add(size_t number, std::unique_ptr<TraceReader> trace);

  Findings Finish() &&;

 private:
  std::mutex mutex_;
  std::map<size_t, Diagnosis> processes_;
  size_t lead_ = 0;
  std::unique_ptr<TraceReader> lead_trace_;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_DIAGNOSE_JOB_ANALYZER_H_
