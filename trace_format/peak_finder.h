#ifndef VRAMTRACE_TRACE_FORMAT_PEAK_FINDER_H_
#define VRAMTRACE_TRACE_FORMAT_PEAK_FINDER_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "trace_format/ledger.h"

namespace vramtrace {

struct EventTime {
  uint64_t event = 0;
  int64_t time_us = 0;

  static EventTime Of(const Event& event) { return {event.index, event.time_us}; }
};

struct Maximum {
  uint64_t bytes = 0;
  EventTime at;

  void Raise(uint64_t reached, const Event& event) {
    if (reached > bytes) *this = {reached, EventTime::Of(event)};
  }
};

// Each is its own maximum.
struct Peaks {
  Maximum live;
  Maximum allocated;
  Maximum reserved;
};

// Notes the first moment at which each figure of each device and pool is highest. The recorder
// keeps those moments when it drops old events, and the tools report them.
class PeakFinder {
 public:
  struct Device {
    Peaks peaks;
    Maximum driver;
    Maximum asked_of_driver;  // Without its rounding.
    Maximum managed;
    Maximum pinned_host;
    Maximum imported;
    uint64_t most_unbacked = 0;
  };

  // `ledger` has the event applied.
  void Observe(const Event& event, const Ledger& ledger) {
    if (!Persists(event.kind)) return;
    const MemoryStats& stats = ledger.stats(event.device);
    Device& device = devices_[event.device];
    Raise(device.peaks, stats, event);
    if (event.in_pool()) {
      if (event.pool_index >= pools_.size()) pools_.resize(event.pool_index + 1);
      Raise(pools_[event.pool_index], ledger.pool(event.pool_index), event);
      if (event.kind == proto::ALLOC) return;
    }
    device.driver.Raise(stats.driver, event);
    device.asked_of_driver.Raise(stats.driver - stats.driver_rounding, event);
    device.managed.Raise(stats.managed, event);
    device.pinned_host.Raise(stats.pinned_host, event);
    device.imported.Raise(stats.imported, event);
    device.most_unbacked = std::max(device.most_unbacked, stats.unbacked);
  }

  const std::array<Device, kMaxDevices>& devices() const { return devices_; }
  const std::vector<Peaks>& pools() const { return pools_; }  // By index.

 private:
  static void Raise(Peaks& peaks, const MemoryStats& stats, const Event& event) {
    peaks.live.Raise(stats.live, event);
    peaks.allocated.Raise(stats.allocated(), event);
    peaks.reserved.Raise(stats.reserved, event);
  }

  std::array<Device, kMaxDevices> devices_;
  std::vector<Peaks> pools_;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_PEAK_FINDER_H_
