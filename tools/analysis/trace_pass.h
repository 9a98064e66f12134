#ifndef VRAMTRACE_TOOLS_ANALYSIS_TRACE_PASS_H_
#define VRAMTRACE_TOOLS_ANALYSIS_TRACE_PASS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "trace_format/read/reader.h"

namespace vramtrace {

// One pass over a whole trace, which counts towards the process's progress. Passes may run on any
// threads.
class TracePass {
 public:
  explicit TracePass(const TraceReader& trace);
  TracePass(const TracePass&) = delete;
  TracePass& operator=(const TracePass&) = delete;
  ~TracePass();  // Counts what was left as done.

  // Takes the number of one of the trace's parts.
  void Reach(size_t part);

  // Counts a file's bytes as work to do, until its first pass starts.
  static void Foresee(const std::string& path, uint64_t bytes);
  // Of the passes begun or foreseen. Nothing before the first has begun, or once all are done.
  static std::optional<double> FractionDone();

 private:
  void CountTo(uint64_t bytes);

  const TraceReader& trace_;
  uint64_t bytes_;
  uint64_t counted_ = 0;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ANALYSIS_TRACE_PASS_H_
