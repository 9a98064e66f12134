#ifndef VRAMTRACE_TOOLS_EXPORT_STACK_TOTALS_H_
#define VRAMTRACE_TOOLS_EXPORT_STACK_TOTALS_H_

#include <cstdint>
#include <vector>

#include "tools/model/diagnosis.h"
#include "trace_format/read/reader.h"

namespace vramtrace {

struct StackTotals {
  struct Amount {
    uint64_t blocks = 0;
    uint64_t bytes = 0;
  };

  Amount allocated;  // In the whole trace.
  Amount at_peak;
  Amount at_failure;
  Amount at_end;
};

// What each stack took of the device that `analysis` gives the peak of, by stack number.
std::vector<StackTotals> TotalByStack(TraceReader& trace, const Analysis& analysis);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_EXPORT_STACK_TOTALS_H_
