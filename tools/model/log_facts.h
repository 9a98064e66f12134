#ifndef VRAMTRACE_TOOLS_MODEL_LOG_FACTS_H_
#define VRAMTRACE_TOOLS_MODEL_LOG_FACTS_H_

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/model/diagnosis.h"
#include "tools/import/log/prefixes.h"

// What a log says, before any of it is judged. A figure that it does not give is empty.
namespace vramtrace::logs {

using Bytes = std::optional<uint64_t>;

// Whether a figure could be printed so. That may be with as few as two digits, as in 1.2KiB.
inline bool Agrees(uint64_t exact, uint64_t printed) {
  return SaturatingSub(exact, printed) + SaturatingSub(printed, exact) <= std::max(printed / 200, kKiB / 16);
}

// Who prints a kind of message. Each is a constant, compared by address.
struct LogSource {
  std::string_view name;
  std::optional<proto::Framework> pool = std::nullopt;
  // What a user can change, where FactsOf(pool) does not say.
  std::string_view to_raise_limit = {};
  std::string_view to_need_less = {};
  std::string_view usual_command = {};
};

// A line of a BFC allocator's dump.
struct Chunk {
  uint64_t address = 0;
  uint64_t size = 0;
  uint32_t operation = 0;  // From 1, in Report::operations.
  bool in_use = false;
  bool starts_region = false;
};

// After a crash, bars and summaries still print a few lines that look like progress.
inline constexpr int kProgressLinesToSurvive = 8;

// One failure.
struct ParsedOom {
  const LogSource* source = nullptr;
  std::optional<proto::Framework> pool = std::nullopt;
  std::string quote = {};
  Label label = {};
  uint64_t line_number = 0;
  std::optional<proto::Frame> user_line = std::nullopt;

  bool on_host = false;
  std::optional<int> device = std::nullopt;
  Bytes request = {};
  bool names_no_size = false;  // So a missing request was not cut off.
  std::string tensor = {};     // The request's shape and type.

  Bytes total = {};
  Bytes free = {};
  Bytes own = {};
  std::vector<OtherProcess> processes = {};  // This one may be among them.

  Bytes live = {};
  Bytes reserved = {};
  Bytes peak_live = {};
  Bytes limit = {};
  bool limit_is_automatic = false;
  bool limit_is_budget = false;  // vLLM's share of the device, which it checks before it allocates.
  bool blames_cap = false;
  bool driver_refused = false;
  Bytes wanted = {};  // A budget that had to be free, though nothing asked for it at once.
  Bytes compiler_budget = {};

  std::string occupancy_map = {};  // A hundred cells, with `_` for each free one.
  std::vector<Chunk> chunks = {};
  std::map<std::string, uint32_t, std::less<>> operations = {};

  bool is_retry = false;  // The driver refused a pool, which then tries for less.
  bool was_raised = false;
  bool has_traceback = false;
  bool was_caught = false;
  int steps_after = 0;  // Lines of progress since.

  bool went_on() const { return was_caught || steps_after >= (was_raised ? kProgressLinesToSurvive : 2); }
  Outcome outcome() const {
    if (went_on()) return has_traceback ? Outcome::kUnknown : Outcome::kSurvived;
    return was_raised ? Outcome::kFatal : Outcome::kUnknown;
  }
};

// What the log says of a device, away from any failure.
struct DeviceFacts {
  Bytes total;
  Bytes free_at_start;
  Bytes pool_limit;
  Bytes loaded;  // What llama.cpp or vLLM has put there so far.
  // From nvidia-smi.
  Bytes used;
  std::vector<OtherProcess> processes;
};

// An error that names no allocation.
struct OtherError {
  enum class Kind : uint8_t {
    kMention,    // Text that speaks of running out of memory.
    kSecondary,  // A launcher's report that its worker failed.
    kMessage,    // An exception with no traceback.
    kException,
    kKilled,
    kMayHideOom,
    kUnknownOom,
  };
  Kind kind;
  std::string quote;
  std::optional<proto::Frame> user_line = std::nullopt;
};

struct LogFacts {
  std::optional<ParsedOom> lead;  // The first fatal one, else the first that may be, else the last.
  FailureCounts counts;
  std::optional<OtherError> error;  // The first of the highest kind that was not outlived.
  bool ends_in_traceback = false;
  std::map<int, DeviceFacts> devices;
  std::string script;
  bool is_notebook = false;
};

}  // namespace vramtrace::logs

#endif  // VRAMTRACE_TOOLS_MODEL_LOG_FACTS_H_
