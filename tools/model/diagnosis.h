#ifndef VRAMTRACE_TOOLS_MODEL_DIAGNOSIS_H_
#define VRAMTRACE_TOOLS_MODEL_DIAGNOSIS_H_

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tools/model/prediction.h"
#include "trace_format/ledger.h"
#include "trace_format/peak_finder.h"
#include "trace_format/read/reader.h"

// What is known about one process. Plain data: it outlives its trace, and renderers only word it.
namespace vramtrace {

// A frame, with a path short enough to print.
struct ResolvedFrame {
  proto::Frame frame;
  proto::Symbol symbol = {};  // For a native frame.
  std::string short_path = {};
};

// Where memory was asked for.
struct CallSite {
  std::vector<ResolvedFrame> stack;      // Innermost first.
  std::optional<ResolvedFrame> user;     // The user's line; missing only if there is no stack.
  std::optional<ResolvedFrame> package;  // The installed package's line under it, a framework's aside.
  std::optional<ResolvedFrame> caller;   // The user's next line outwards.
  std::optional<proto::Frame> operation;
  std::shared_ptr<const CallSite> forward;  // What made the autograd node that asked.
  StackId id = 0;
};

struct AllocationGroup {
  CallSite site;  // That of its largest block.
  uint64_t bytes = 0;
  uint64_t blocks = 0;
};

// What one of the user's lines holds, whatever it calls.
struct LineShare {
  ResolvedFrame line;
  uint64_t bytes = 0;
};

struct PoolStats {
  proto::Framework framework;
  PoolIndex pool_index;
  MemoryStats stats;
};

struct PoolSummary {
  proto::Framework framework;
  PoolIndex pool_index;
  Peaks peaks;
  MemoryStats at_end;
};

// What one library holds outside every pool.
struct Holder {
  std::string library;
  CallSite site;  // That of the line under which it holds the most.
  uint64_t bytes = 0;
  uint64_t blocks = 0;
};

struct OtherProcess {
  uint32_t pid = 0;
  std::string program;  // Empty where the pid is another namespace's.
  uint64_t bytes = 0;
  bool is_same_job = false;
  std::optional<int> rank = std::nullopt;
};

// Who held a device at one moment.
struct DeviceUsage {
  EventTime at;
  uint64_t free = 0;
  std::optional<uint64_t> own;    // Nothing without NVML; an estimate if `own_pid` is 0.
  uint32_t own_pid = 0;           // As NVML has it.
  std::vector<OtherProcess> listed;  // Largest first.
  uint64_t unlisted = 0;          // What processes hold that NVML does not show from here.
  uint64_t others = 0;            // Listed or not.
  MemoryStats stats;
};

// The device as it was when a pool took its size from what was free.
struct PoolInitState {
  DeviceUsage usage;
  uint64_t outside = 0;    // This process's, outside that pool.
  bool set_limit = false;  // If not, that only decided the size of its first segment.
};

// The remainder of a device: contexts and modules, and without NVML other processes too.
inline uint64_t Unattributed(uint64_t total, uint64_t free, uint64_t others, const MemoryStats& own) {
  return SaturatingSub(total, free + others + own.outside_pools() + own.reserved);
}

// Without a pool, all its `peaks` are the driver's.
struct DeviceSummary : PeakFinder::Device {
  int ordinal = 0;
  std::string name;
  std::string uuid;
  std::optional<ResolvedFrame> first_line;  // To take memory there.
  std::optional<uint64_t> total_bytes;
  bool has_pool = false;
  MemoryStats at_end;
  std::vector<PoolSummary> pools;  // Largest first.
  std::optional<DeviceUsage> latest;
};

// What the rules judge: the state of a device at a refused request.
struct FailureState {
  uint64_t request = 0;  // Zero if the caller named no size.
  uint64_t needed = 0;   // The request as a new segment.
  bool refused_by_pool = false;
  bool driver_refused = false;
  std::optional<uint64_t> total;
  std::optional<uint64_t> free;
  MemoryStats stats;  // Of the pool at fault; other pools count as outside it.
  MemoryStats device = {};
  proto::Memory memory = proto::ON_DEVICE;
  DeviceUsage usage = {};
  std::optional<PoolInitState> pool_init = std::nullopt;
  bool wanted_addresses = false;  // And no memory behind them.

  std::optional<uint64_t> unattributed() const {
    if (!total || !free) return std::nullopt;
    return Unattributed(*total, *free, usage.others, device);
  }
};

enum class Category : uint8_t {
  kParameters,
  kGradients,
  kOptimizerState,
  kActivations,
  kTemporaries,
  kWorkspaces,
  kUnknown,
};

struct CategoryTotals {
  static constexpr size_t kSize = static_cast<size_t>(Category::kUnknown) + 1;
  std::array<uint64_t, kSize> bytes{};

  uint64_t& operator[](Category category) { return bytes[static_cast<size_t>(category)]; }
  uint64_t operator[](Category category) const { return bytes[static_cast<size_t>(category)]; }
};

enum class Outcome : uint8_t { kFatal, kUnknown, kSurvived };

struct Failure {
  EventTime at;
  Outcome outcome = Outcome::kUnknown;
  int device = 0;
  std::string api;
  CallSite site;
  FailureState state;
  std::optional<proto::Framework> pool = std::nullopt;  // The one at fault.
  bool is_expandable = false;
  std::optional<uint64_t> step = std::nullopt;
  std::string phase = {};  // As the job named it.
  std::vector<PoolStats> pools = {};
  std::vector<Holder> outside_pools = {};
  uint64_t largest_hole = 0;  // Of those that this request could have used.
  uint64_t releasable = 0;    // What emptying the pool's cache would have given back.
  bool grad_disabled = false;
  std::optional<uint64_t> loop_step = std::nullopt;  // Nothing if it came outside the main loop.
  CategoryTotals categories = {};
  uint64_t idle_in_graph_pools = 0;  // In all but the idlest, which the others could share.
};

enum class CauseKind : uint8_t {
  kOversizedRequest,
  kOtherProcess,
  kLimit,
  kNonFramework,
  kFragmentation,
  kLeak,
  kCapacity,
  kHostOom,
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
  EventTime allocated;
};

// The pins that one line allocated.
struct BlockingGroup {
  CallSite site;                  // That of the earliest.
  std::vector<Block> blocks;  // Earliest first.
  uint64_t bytes = 0;
  uint64_t unusable_bytes = 0;
  bool in_private_pool = false;
};

struct Fragmentation {
  // Never empty; by stranded bytes. The first block of the first is the fragmentation point.
  std::vector<BlockingGroup> blockers;
  std::optional<EventTime> last_fit;
  bool searched_whole_run = true;
};

struct Fix {
  std::string change;
  std::optional<uint64_t> room_left = std::nullopt;  // If replay got past the failure with it.
  std::optional<UnverifiedReason> unverified = std::nullopt;
  std::optional<uint64_t> saving = std::nullopt;  // An estimate.

  bool is_checked() const { return room_left && !unverified; }
};

struct TriedChange {
  enum Kind : uint8_t {
    kSetting,
    kEmptyCache,
    kReleasePins,
    kReleaseLeak,
    kStopNeighbour,
    kRaiseLimit
  };

  Kind kind;
  std::string change;
  Prediction prediction;
};

struct Trials {
  std::optional<UnverifiedReason> unverified = std::nullopt;  // Why nothing was tried.
  std::vector<TriedChange> changes = {};
  std::optional<uint64_t> shortfall = std::nullopt;  // If no setting helps.
};

struct WorkloadTraits {
  bool shares_memory = false;  // By IPC, or through a pool of the job's own.
  bool maps_pages = false;
  bool defers_frees = false;
  bool addresses_descend = false;
  uint64_t backward_passes = 0;
  uint64_t largest_segment = 0;  // Or refused request.
};

// One pass through the job's main loop or, in a long run, several.
struct Step {
  uint64_t number = 0;  // From 0.
  EventTime start;
  uint64_t floor = 0;  // Live at its start.
  uint64_t peak = 0;
  uint64_t peak_step = 0;
  uint64_t reserved = 0;  // At its start.
  bool frees = false;
};

struct Spike {
  uint64_t step = 0;
  uint64_t bytes = 0;
  uint64_t usual_bytes = 0;
};

// Memory that only Python's cycle collector freed.
struct GcFreed {
  CallSite site;
  uint64_t bytes = 0;  // In the largest collection.
  uint64_t collections = 0;
};

struct LeakingLine {
  CallSite site;
  uint64_t bytes = 0;
  uint64_t bytes_per_step = 0;
};

struct Leak {
  std::vector<LeakingLine> lines;  // Never empty; fastest first.
  std::vector<StackId> stacks;     // Ascending.
  uint64_t bytes = 0;
  uint64_t bytes_per_step = 0;
  uint64_t events_per_step = 0;
  bool keeps_graph = false;
  bool is_one_growing_block = false;
  std::optional<uint64_t> runs_out_at_step;
};

struct FailureCounts {
  uint64_t absorbed = 0;
  uint64_t survived = 0;
  uint64_t fatal = 0;
  uint64_t unknown = 0;
};

// One rank of a job against the others. Lists of ranks ascend.
struct Ranks {
  // From the median of those that did not run out.
  struct Difference {
    uint64_t bytes = 0;  // Live, with the request.
    uint64_t usual_bytes = 0;
    std::optional<LineShare> line = std::nullopt;  // Nothing if the two are about the same.
    uint64_t usual_line_bytes = 0;
  };
  // A rank that holds memory on another's GPU.
  struct ForeignRank {
    int rank = 0;
    std::string host;
    int device = 0;  // As the guest counts.
    int owner = 0;
    uint64_t bytes = 0;
    std::optional<ResolvedFrame> line;
  };

  int count = 0;
  size_t hosts = 0;
  int restarts = 0;
  std::optional<Difference> difference = std::nullopt;
  std::vector<ForeignRank> foreign_ranks = {};
  std::vector<int> also_ran_out = {};
  std::vector<int> secondary_failures = {};
  std::vector<int> untraced = {};
};

struct Diagnosis {
  std::string path;
  proto::Process process;
  std::optional<int> rank;
  int restart = 0;
  std::optional<Ranks> ranks;  // Only for the process that leads a job.
  uint32_t listed_pid = 0;     // As NVML has it, if it does.
  std::optional<proto::Ending> ending;
  std::vector<proto::Component> components;

  Coverage coverage = Coverage::kFinished;
  uint64_t dropped_events = 0;
  bool keeps_peaks_and_failures = false;  // Its peaks and failures were kept when those were dropped.
  uint64_t events = 0;
  EventTime first_event;  // Of those.
  EventTime last_event;
  uint64_t lost_events = 0;
  int stop_errno = 0;
  std::vector<proto::Gap> gaps;

  std::vector<Cause> causes;  // Never empty; the most useful first.
  std::optional<Failure> failure;
  FailureCounts failures;
  std::optional<Fragmentation> fragmentation;
  Trials configs;
  std::vector<Fix> savings;
  std::vector<Fix> fixes;  // Best first.

  WorkloadTraits traits;
  uint64_t step_count = 0;
  std::vector<Step> steps;
  std::optional<Leak> leak;
  std::optional<Spike> spike;
  std::optional<GcFreed> gc_freed;

  std::vector<DeviceSummary> devices;
  std::optional<DeviceSummary> peak;  // The failing device, else the fullest.
  std::vector<AllocationGroup> peak_owners;     // The largest few.
  CategoryTotals peak_composition;
  std::string peak_phase;
  std::vector<LineShare> lines;  // The largest at the failure, with its request, else at the peak.
  std::vector<Holder> peak_holders;  // At the driver's peak, if there was no failure.
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_MODEL_DIAGNOSIS_H_
