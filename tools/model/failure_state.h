#ifndef VRAMTRACE_TOOLS_MODEL_FAILURE_STATE_H_
#define VRAMTRACE_TOOLS_MODEL_FAILURE_STATE_H_

#include <cstdint>
#include <optional>

#include "tools/model/device.h"

namespace vramtrace {

// The state of a device at a failed request: what the rules for causes take. A size that the input
// does not give counts as 0 here, so each is a lower bound. Failure has the figures to show.
struct FailureState {
  // How a log falls short of a trace, or says outright what a trace would only imply.
  struct LogHints {
    bool lacks_request = false;  // The request had a size, which is not shown.
    bool lacks_pool = false;     // How much was live and cached is not shown.
    bool blames_cap = false;     // The allocator said that its own cap refused the request.
    bool exceeds_buffer_limit = false;
    double live_share = 0;  // Of the pool, where only an occupancy map shows it.
  };

  uint64_t request = 0;
  uint64_t needed = 0;  // The request as a new segment.
  bool refused_by_pool = false;
  bool driver_refused = false;
  std::optional<uint64_t> total;
  std::optional<uint64_t> free;
  MemoryStats stats;  // Of the pool at fault; other pools count as outside it.
  MemoryStats device = {};
  proto::Memory memory = proto::ON_DEVICE;
  DeviceUsage usage = {};
  std::optional<PoolInitState> pool_init = std::nullopt;
  bool wanted_addresses = false;  // The call reserves addresses, with no memory behind them.
  uint64_t idle_in_graphs = 0;    // Of the pool's free bytes: what CUDA graphs use when replayed.
  LogHints hints = {};

  std::optional<uint64_t> unattributed() const {
    return LedgerOf(total, free, usage, device).unattributed;
  }
  // The limit of the pool that refused the request.
  std::optional<uint64_t> limit() const { return refused_by_pool ? stats.limit : std::nullopt; }
};

// A negative size that was taken for an unsigned one.
inline bool IsWrappedSize(uint64_t bytes) { return bytes > INT64_MAX; }

// Memory that is held elsewhere is a leading cause from this share of the device.
inline constexpr double kNoticeableShare = 0.05;

inline uint64_t ShareOf(uint64_t bytes, double share) {
  return static_cast<uint64_t>(static_cast<double>(bytes) * share);
}

// Whether the framework set its limit to whatever was free. Such a limit stands for the device.
bool LimitIsAutomatic(const FailureState& state);

// Whether the device had plainly more free than the request needed.
bool HadRoom(const FailureState& state);

// Whether, on a device of unknown size, the request is more than the pool and the free bytes
// together. That is either an oversized request or memory held elsewhere.
bool ExceedsAllThatIsKnown(const FailureState& state);

// The sample in which other processes mattered: the one at the failure, or at the pool's start.
const DeviceUsage& DecisiveUsage(const FailureState& state);

// Whether a configured cap refused the request although the device had room for it.
bool LimitBinds(const FailureState& state);

// The device's free bytes, less what the driver has shown that it will not hand out.
uint64_t UsableFree(const FailureState& state);

// How many more bytes whoever refused the request could have taken from the device.
uint64_t Headroom(const FailureState& state);

// What the pool has, and could still get.
inline uint64_t RoomOfPool(const FailureState& state) {
  return state.stats.reserved + Headroom(state);
}

// Whether what the driver added to requests is a noticeable share of the device.
bool DriverRoundingMatters(const FailureState& state);

// By how much the request exceeds the pool's free bytes and its headroom together.
uint64_t Shortfall(const FailureState& state);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_MODEL_FAILURE_STATE_H_
