#ifndef VRAMTRACE_TOOLS_REPLAY_LEDGER_H_
#define VRAMTRACE_TOOLS_REPLAY_LEDGER_H_

#include <array>
#include <cstdint>
#include <optional>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_set.h"
#include "tools/bytes.h"
#include "trace_format/event.h"
#include "trace_format/live_set.h"

namespace vramtrace {

// One process's bytes on one device.
//
//   driver   = outside_pools + reserved - unbacked
//   reserved = live + rounding + cached
struct Figures {
  uint64_t live = 0;  // As requested. Includes blocks that were freed but wait on a stream.
  uint64_t rounding = 0;
  uint64_t awaiting_stream = 0;  // That part of `live` and `rounding`.
  uint64_t reserved = 0;
  uint64_t unbacked = 0;  // That part of `reserved` for which no driver event was seen.
  uint64_t driver = 0;
  std::optional<uint64_t> limit;

  uint64_t held() const { return live + rounding; }
  // What PyTorch calls allocated.
  uint64_t allocated() const { return held() - awaiting_stream; }
  uint64_t cached() const { return Excess(reserved, held()); }
  uint64_t outside_pools() const { return Excess(driver + unbacked, reserved); }
};

// The state of a process's device memory after a run of events.
class Ledger {
 public:
  void Apply(const Event& event) {
    live_.Apply(event, [this](const Event& ended) { Count(ended, kRemove); });
    if (Persists(event.kind)) Count(event, kAdd);
  }

  const Figures& figures(int device) const { return figures_[device]; }
  const LiveSet& live() const { return live_; }

 private:
  // Multiplying by these adds or subtracts, modulo 2^64.
  static constexpr uint64_t kAdd = 1;
  static constexpr uint64_t kRemove = UINT64_MAX;

  void Count(const Event& event, uint64_t sign) {
    if (event.kind == proto::ALLOC && event.layer == proto::POOL) [[likely]] {
      figures_[event.device].live += sign * event.size;
      figures_[event.device].rounding += sign * event.extra;
    } else if (event.layer == proto::POOL) {
      CountPool(event, sign);
    } else if (event.layer == proto::DRIVER) {
      CountDriver(event, sign);
    }
  }
  void CountPool(const Event& event, uint64_t sign);
  void CountDriver(const Event& event, uint64_t sign);
  bool IsBacked(uint64_t address) const;

  LiveSet live_;
  std::array<Figures, kMaxDevices> figures_;
  absl::btree_map<uint64_t, uint64_t> driver_ranges_;  // Start to end.
  absl::flat_hash_set<uint64_t> unbacked_;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_REPLAY_LEDGER_H_
