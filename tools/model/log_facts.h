#ifndef VRAMTRACE_TOOLS_MODEL_LOG_FACTS_H_
#define VRAMTRACE_TOOLS_MODEL_LOG_FACTS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/model/device.h"
#include "tools/model/fix.h"

// What a log says, before any of it is judged. A figure that it does not give is empty.
namespace vramtrace::logs {

using Bytes = std::optional<uint64_t>;

// Who prints a kind of message. Each is a constant, compared by address.
struct LogSource {
  std::string_view name;
  std::optional<proto::Framework> pool = std::nullopt;
  // What a user can change, in place of the pool's usual fix.
  ProgramAdvice to_raise_limit = {};
  ProgramAdvice to_need_less = {};
  std::string_view usual_command = {};
  std::string_view meaning = {};  // Of its message, where the usual reason would mislead.
};

// Whose GPU it is. A log that does not say is taken for NVIDIA's.
enum class Vendor : uint8_t { kNvidia, kAmd, kIntel, kApple, kAny };

// A line of a BFC allocator's dump.
struct Chunk {
  uint64_t address = 0;
  uint64_t size = 0;
  uint32_t operation = 0;  // From 1, in BfcDump::operations.
  bool in_use = false;
  bool starts_region = false;
};

struct BfcDump {
  std::string occupancy_map;  // A hundred cells, with `_` for each free one.
  std::vector<Chunk> chunks;
  std::map<std::string, uint32_t, std::less<>> operations;
  bool is_whole = false;  // The chunks add up to the printed totals, and are in order of address.
};

// The sizes that one failure's message gives.
struct PrintedSizes {
  Bytes request;
  Bytes total, free, own;                  // Of the device.
  Bytes live, reserved, peak_live, limit;  // Of the pool.
  Bytes idle_in_private_pools;
  Bytes wanted;  // A budget that had to be free, though nothing asked for it at once.
  Bytes compiler_budget;
};

struct LoggedFailure : PrintedSizes {
  const LogSource* source = nullptr;
  std::optional<proto::Framework> pool;
  std::string quote;
  bool is_loose = false;  // No format knows its wording.
  bool on_host = false;
  std::optional<int> device;
  bool names_no_size = false;           // So a missing request was not cut off.
  std::string tensor;                   // The request's shape and type.
  std::vector<OtherProcess> processes;  // This one may be among them.
  bool limit_is_automatic = false;
  bool limit_is_budget = false;  // vLLM's share of the device, which it checks before it allocates.
  bool is_retry = false;         // The driver refused a pool, which then tries for less.
  bool exceeds_buffer_limit = false;  // The device allows no single buffer so large.
  bool is_overcommitted = false;      // The pool counts more than can have been on the device.
  BfcDump dump;
};

// What the log says of a device, away from any failure.
struct DeviceFacts {
  Bytes total;
  Bytes free_at_start;
  Bytes pool_limit;
  Bytes loaded;  // What llama.cpp or vLLM has put there so far.
  // From a table such as nvidia-smi's.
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
    kKernelTooLarge,  // It reads as an OOM, but is about a kernel's on-chip memory.
  };
  Kind kind;
  std::string quote;
  std::optional<proto::Frame> user_line = std::nullopt;
  const LogSource* source = nullptr;
};

// A failed request that the program did without.
struct Fallback {
  std::string quote;
  const LogSource* source = nullptr;
};

struct LogFacts {
  std::optional<LoggedFailure> failure;
  std::optional<OtherError> error;   // The first of the highest kind that the job did not outlive.
  std::optional<Fallback> fallback;  // The first.
  const LogSource* program = nullptr;  // One that runs the framework, and has options of its own.
  bool ends_in_traceback = false;
  bool relies_on_table = false;  // On nvidia-smi's, as a view of the device without this job.
  std::map<int, DeviceFacts> devices;
  std::string script;
  bool is_notebook = false;
  Vendor vendor = Vendor::kNvidia;
  enum System : uint8_t { kUnknown, kPosix, kWindows } system = kUnknown;  // By its paths.
  bool is_old_torch = false;                                               // 2.0 or older.
  bool lacks_expandable_segments = false;

  // What shows who uses this GPU.
  std::string_view monitor() const {
    if (vendor == Vendor::kNvidia) return "`nvidia-smi`";
    if (system == kWindows) return "Task Manager";
    return vendor == Vendor::kAmd     ? "`rocm-smi`"
           : vendor == Vendor::kIntel ? "`xpu-smi`"
           : vendor == Vendor::kApple ? "Activity Monitor"
                                      : "`nvtop`";
  }
};

}  // namespace vramtrace::logs

#endif  // VRAMTRACE_TOOLS_MODEL_LOG_FACTS_H_
