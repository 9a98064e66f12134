#ifndef VRAMTRACE_TOOLS_DIAGNOSE_DIAGNOSIS_H_
#define VRAMTRACE_TOOLS_DIAGNOSE_DIAGNOSIS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/replay/ledger.h"
#include "trace_format/reader.h"

// What is known about one process. Plain data: it outlives its trace, and renderers only word it.
namespace vramtrace {

struct Moment {
  uint64_t event = 0;
  int64_t time_us = 0;

  static Moment Of(const Event& event) { return {event.index, event.time_us}; }
};

// A frame, with a path short enough to print.
struct Place {
  proto::Frame frame;
  std::string short_path;
};

// Where memory was asked for.
struct Site {
  std::vector<proto::Frame> stack;  // Innermost first.
  std::optional<Place> user;        // The user's line; missing only if there is no stack.
  std::optional<Place> package;     // The installed package's line under it, PyTorch's aside.
  std::optional<Place> caller;      // The user's next line outwards.
};

struct Owner {
  Site site;  // That of its largest block.
  uint64_t bytes = 0;
  uint64_t blocks = 0;
};

struct Maximum {
  uint64_t bytes = 0;
  Moment at;
};

struct DeviceSummary {
  int ordinal = 0;
  std::string name;
  std::optional<uint64_t> total_bytes;
  bool has_pool = false;
  // Each is its own maximum. Without a pool, the first three are the driver's.
  Maximum live;
  Maximum allocated;
  Maximum reserved;
  Maximum driver;
  uint64_t most_unbacked = 0;
  Figures at_end;
};

// What the rules judge: the state of a device at a refused request.
struct Evidence {
  uint64_t request = 0;
  uint64_t needed = 0;  // The request as a new segment.
  bool refused_by_pool = false;
  bool driver_refused = false;
  std::optional<uint64_t> total;
  std::optional<uint64_t> free;
  Figures figures;

  // What other processes, contexts and allocations that we do not hook take together.
  std::optional<uint64_t> unattributed() const {
    if (!total || !free) return std::nullopt;
    return Excess(*total, *free + figures.outside_pools() + figures.reserved);
  }
};

enum class Outcome : uint8_t { kFatal, kUnknown, kSurvived };

struct Failure {
  Moment at;
  Outcome outcome = Outcome::kUnknown;
  int device = 0;
  std::string api;
  Site site;
  Evidence evidence;
  uint64_t largest_hole = 0;  // Of those that this request could have used.
  uint64_t releasable = 0;    // What emptying the pool's cache would have given back.
};

enum class CauseKind : uint8_t {
  kOversizedRequest,
  kLimit,
  kNonFramework,
  kFragmentation,
  kCapacity,
  kNoGpuOom,
  kUndetermined,
};

struct Cause {
  CauseKind kind;
  std::optional<uint64_t> bytes = std::nullopt;

  bool operator==(const Cause&) const = default;
};

struct Block {
  uint64_t address = 0;
  uint64_t bytes = 0;
  Moment allocated;
};

// The pins that one line allocated.
struct PinGroup {
  Site site;                  // That of the earliest.
  std::vector<Block> blocks;  // Earliest first.
  uint64_t bytes = 0;
  uint64_t stranded_bytes = 0;
};

struct Fragmentation {
  // Never empty; by stranded bytes. The first block of the first is the fragmentation point.
  std::vector<PinGroup> pins;
  std::optional<Moment> last_fit;
};

struct Fix {
  std::string change;
  bool verified_by_replay = false;
};

struct FailureCounts {
  uint64_t absorbed = 0;
  uint64_t survived = 0;
  uint64_t fatal = 0;
  uint64_t unknown = 0;
};

struct Diagnosis {
  std::string path;
  proto::Process process;
  std::optional<int> rank;
  std::optional<proto::Ending> ending;
  std::vector<proto::Component> components;

  Coverage coverage = Coverage::kFinished;
  uint64_t dropped_events = 0;
  uint64_t events = 0;
  uint64_t lost_events = 0;
  int stop_errno = 0;
  std::vector<proto::Gap> gaps;

  std::vector<Cause> causes;  // Never empty; the most useful first.
  std::optional<Failure> failure;
  FailureCounts failures;
  std::optional<Fragmentation> fragmentation;
  std::vector<Fix> fixes;

  std::vector<DeviceSummary> devices;
  std::optional<DeviceSummary> peak;  // The failing device, else the fullest.
  std::vector<Owner> peak_owners;     // The largest few.
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_DIAGNOSE_DIAGNOSIS_H_
