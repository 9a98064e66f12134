#ifndef VRAMTRACE_TOOLS_DIAGNOSE_PEAKS_H_
#define VRAMTRACE_TOOLS_DIAGNOSE_PEAKS_H_

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "tools/diagnose/diagnosis.h"
#include "tools/diagnose/sites.h"
#include "tools/replay/ledger.h"

namespace vramtrace {

// Notes the first moment at which each figure of each device and pool is highest.
class PeakFinder {
 public:
  // `ledger` has the event applied.
  void Observe(const Event& event, const Ledger& ledger) {
    if (!Persists(event.kind)) return;
    const Figures& figures = ledger.figures(event.device);
    DeviceSummary& device = devices_[event.device];
    Raise(device.peaks, figures, event);
    if (event.in_pool()) {
      if (event.book >= pools_.size()) pools_.resize(event.book + 1);
      Raise(pools_[event.book], ledger.pool(event.book), event);
      if (event.kind == proto::ALLOC) return;
    }
    device.driver.Raise(figures.driver, event);
    device.managed.Raise(figures.managed, event);
    device.pinned_host.Raise(figures.pinned_host, event);
    device.imported.Raise(figures.imported, event);
    device.most_unbacked = std::max(device.most_unbacked, figures.unbacked);
  }

  DeviceSummary Summary(int ordinal, const Catalog& catalog, const Ledger& at_end) const;

 private:
  static void Raise(Peaks& peaks, const Figures& figures, const Event& event) {
    peaks.live.Raise(figures.live, event);
    peaks.allocated.Raise(figures.allocated(), event);
    peaks.reserved.Raise(figures.reserved, event);
  }

  std::array<DeviceSummary, kMaxDevices> devices_;
  std::vector<Peaks> pools_;  // By book.
};

// Those of a device's pools, or the driver's if it has none. Oldest first.
std::vector<const Event*> LiveBlocks(const Ledger& ledger, const DeviceSummary& device);

// The lines that hold the most of these blocks' bytes, largest first.
std::vector<Owner> LargestOwners(std::span<const Event* const> blocks, Sites& sites);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_DIAGNOSE_PEAKS_H_
