#ifndef VRAMTRACE_TOOLS_DIAGNOSE_JOB_ANALYZER_H_
#define VRAMTRACE_TOOLS_DIAGNOSE_JOB_ANALYZER_H_

#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "tools/analysis/analyze.h"
#include "tools/model/diagnosis.h"

namespace vramtrace {

struct AnalyzedJob {
  Answer answer;
  std::unique_ptr<TraceReader> lead_trace;  // Null for a log.
};

// Diagnoses a job's processes, and chooses the one that leads. Only that one's trace stays open,
// and only its fixes are replayed.
class JobAnalyzer {
 public:
  explicit JobAnalyzer(Depth depth = Depth::kFull) : depth_(depth) {}

  // Thread-safe. `number` is the input's place among the inputs, and settles ties.
  void Add(size_t number, std::unique_ptr<TraceReader> trace);
  void Add(size_t number, Analysis log);

  AnalyzedJob Finish() &&;

 private:
  void Keep(size_t number, Diagnosis diagnosis, std::unique_ptr<TraceReader> trace);

  Depth depth_;
  std::mutex mutex_;
  std::map<size_t, Diagnosis> processes_;
  std::optional<size_t> lead_;
  std::unique_ptr<TraceReader> lead_trace_;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_DIAGNOSE_JOB_ANALYZER_H_
