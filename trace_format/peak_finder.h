#ifndef VRAMTRACE_TRACE_FORMAT_PEAK_FINDER_H_
#define VRAMTRACE_TRACE_FORMAT_PEAK_FINDER_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "trace_format/ledger.h"

namespace vramtrace {

struct Moment {
  uint64_t event = 0;
  int64_t time_us = 0;

  static Moment Of(const Event& event) { return {event.index, event.time_us}; }
};

struct Maximum {
  uint64_t bytes = 0;
  Moment at;

  void Raise(uint64_t reached, const Event& event) {
    if (reached > bytes) *this = {reached, Moment::Of(event)};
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
    const Figures& figures = ledger.figures(event.device);
    Device& device = devices_[event.device];
    Raise(device.peaks, figures, event);
    if (event.in_pool()) {
      if (event.book >= pools_.size()) pools_.resize(event.book + 1);
      Raise(pools_[event.book], ledger.pool(event.book), event);
      if (event.kind == proto::ALLOC) return;
    }
    device.driver.Raise(figures.driver, event);
    device.asked_of_driver.Raise(figures.driver - figures.driver_rounding, event);
    device.managed.Raise(figures.managed, event);
    device.pinned_host.Raise(figures.pinned_host, event);
    device.imported.Raise(figures.imported, event);
    device.most_unbacked = std::max(device.most_unbacked, figures.unbacked);
  }

  const std::array<Device, kMaxDevices>& devices() const { return devices_; }
  const std::vector<Peaks>& pools() const { return pools_; }  // By book.

 private:
  static void Raise(Peaks& peaks, const Figures& figures, const Event& event) {
    peaks.live.Raise(figures.live, event);
    peaks.allocated.Raise(figures.allocated(), event);
    peaks.reserved.Raise(figures.reserved, event);
  }

  std::array<Device, kMaxDevices> devices_;
  std::vector<Peaks> pools_;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_PEAK_FINDER_H_
