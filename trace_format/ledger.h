#ifndef VRAMTRACE_TRACE_FORMAT_LEDGER_H_
#define VRAMTRACE_TRACE_FORMAT_LEDGER_H_

#include <tsl/robin_map.h>
#include <tsl/robin_set.h>

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "trace_format/bytes.h"
#include "trace_format/event.h"
#include "trace_format/live_set.h"

namespace vramtrace {

// One process's bytes in one pool, or on one device. A device's are those of all its pools, with a
// pool that lies inside another counted once.
//
//   driver   = outside_pools + reserved - unbacked
//   reserved = live + rounding + cached
struct MemoryStats {
  uint64_t live = 0;  // As requested. Includes blocks that were freed but wait on a stream.
  uint64_t rounding = 0;
  uint64_t awaiting_stream = 0;  // That part of `live` and `rounding`.
  uint64_t reserved = 0;
  uint64_t unbacked = 0;  // That part of `reserved` for which no driver event was seen.
  uint64_t borrowed = 0;  // That part of a pool's which is another pool's, or is not on the device.
  uint64_t driver = 0;
  uint64_t driver_rounding = 0;  // That part of `driver` which no request asked for.
  std::optional<uint64_t> limit;
  uint64_t unmapped = 0;  // Segments that take nothing of the device, and are in no other figure.
  // A device's alone, and outside its sum.
  uint64_t managed = 0;
  uint64_t pinned_host = 0;
  uint64_t imported = 0;

  uint64_t held() const { return live + rounding; }
  // What PyTorch calls allocated.
  uint64_t allocated() const { return held() - awaiting_stream; }
  uint64_t cached() const { return SaturatingSub(reserved, held()); }
  uint64_t outside_pools() const { return SaturatingSub(driver + unbacked, reserved); }
};

// The state of a process's device memory after a run of events.
class Ledger {
 public:
  void Apply(const Event& event) {
    Apply(event, [](const Event& /*ended*/) {});
  }
  // Calls `on_end` with each earlier event that `event` ends or replaces.
  template <typename OnEnd>
  void Apply(const Event& event, OnEnd on_end) {
    if (event.pool_index >= pools_.size()) [[unlikely]] {
      pools_.resize(event.pool_index + 1);
    }
    live_.Apply(event, [&](const Event& ended) {
      Count(ended, kRemove);
      on_end(ended);
    });
    if (Persists(event.kind)) Count(event, kAdd);
  }

  const MemoryStats& stats(int device) const { return devices_[device]; }
  const MemoryStats& pool(PoolIndex pool_index) const {
    return pools_[pool_index < pools_.size() ? pool_index : 0];
  }
  // The pool as if it were alone on its device, so that other pools count as outside it.
  MemoryStats Alone(PoolIndex pool_index, int device) const;
  const LiveSet& live() const { return live_; }

  // False for a block that is another pool's segment, or that is not in device memory.
  bool CountsOnDevice(const Event& block) const {
    return !IsOffDevice(block.address) && !lent_.contains(Key(block.pool_index, block.address));
  }

 private:
  // Multiplying by these adds or subtracts, modulo 2^64.
  static constexpr uint64_t kAdd = 1;
  static constexpr uint64_t kRemove = UINT64_MAX;

  using Key = std::pair<uint64_t, uint64_t>;  // A index and an address.
  struct Range {
    uint64_t end;
    uint8_t memory;
  };
  // Where a segment's memory comes from.
  struct Backing {
    PoolIndex lender = proto::LAYER_UNKNOWN;
    bool is_off_device = false;
  };

  void Count(const Event& event, uint64_t sign) {
    if (event.kind == proto::ALLOC && event.in_pool()) [[likely]] {
      AddBlock(pools_[event.pool_index], event, sign);
      if (!IsOffDevice(event.address)) AddBlock(devices_[event.device], event, sign);
    } else if (event.in_pool()) {
      CountPool(event, sign);
    } else if (event.pool_index == proto::DRIVER) {
      CountDriver(event, sign);
    }
  }
  static void AddBlock(MemoryStats& stats, const Event& block, uint64_t sign) {
    stats.live += sign * block.size;
    stats.rounding += sign * block.extra;
  }
  bool IsOffDevice(uint64_t address) const {
    return off_device_segments_ != 0 && BackingInDriver(address).is_off_device;
  }

  void CountPool(const Event& event, uint64_t sign);
  void CountSegment(const Event& segment, uint64_t sign);
  void CountDriver(const Event& event, uint64_t sign);
  Backing BackingOf(const Event& segment) const;
  Backing BackingInDriver(uint64_t address) const;

  LiveSet live_;
  std::array<MemoryStats, kMaxDevices> devices_;
  std::vector<MemoryStats> pools_{proto::POOL};  // By index.
  std::map<uint64_t, Range> driver_ranges_;
  tsl::robin_map<Key, Backing, WordHash> backings_;
  tsl::robin_set<Key, WordHash> lent_;
  uint64_t off_device_segments_ = 0;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_LEDGER_H_
