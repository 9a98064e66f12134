#ifndef VRAMTRACE_TOOLS_IMPORT_LOG_PARSED_OOM_H_
#define VRAMTRACE_TOOLS_IMPORT_LOG_PARSED_OOM_H_

#include <algorithm>
#include <cstdint>
#include <optional>

#include "tools/import/log/prefixes.h"
#include "tools/model/failure.h"
#include "tools/model/log_facts.h"
#include "trace_format/bytes.h"

namespace vramtrace::logs {

// Whether a figure could be printed so. That may be with as few as two digits, as in 1.2KiB.
inline bool Agrees(uint64_t exact, uint64_t printed) {
  return SaturatingSub(exact, printed) + SaturatingSub(printed, exact) <=
         std::max(printed / 200, kKiB / 16);
}

// After a crash, bars and summaries still print a few lines that look like progress.
inline constexpr int kProgressLinesToSurvive = 8;

// A failure while its log is being read.
struct ParsedOom : LoggedFailure {
  Label label;
  uint64_t line_number = 0;
  std::optional<proto::Frame> user_line;
  bool blames_cap = false;
  bool driver_refused = false;
  bool was_raised = false;
  bool has_traceback = false;
  bool was_caught = false;
  int steps_after = 0;  // Lines of progress since.

  bool went_on() const {
    return was_caught || steps_after >= (was_raised ? kProgressLinesToSurvive : 2);
  }
  Outcome outcome() const {
    if (went_on()) return has_traceback ? Outcome::kUnknown : Outcome::kSurvived;
    return was_raised ? Outcome::kFatal : Outcome::kUnknown;
  }
};

}  // namespace vramtrace::logs

#endif  // VRAMTRACE_TOOLS_IMPORT_LOG_PARSED_OOM_H_
