#ifndef VRAMTRACE_TOOLS_DIAGNOSE_PEAKS_H_
#define VRAMTRACE_TOOLS_DIAGNOSE_PEAKS_H_

#include <algorithm>
#include <array>
#include <vector>

#include "tools/diagnose/diagnosis.h"
#include "tools/diagnose/sites.h"
#include "tools/replay/ledger.h"

namespace vramtrace {

// Notes the first moment at which each figure of each device is highest.
class PeakFinder {
 public:
  // `figures` are those of the event's device, with the event applied.
  void Observe(const Event& event, const Figures& figures) {
    DeviceSummary& device = devices_[event.device];
    const auto raise = [&event](Maximum& maximum, uint64_t bytes) {
      if (bytes > maximum.bytes) maximum = {bytes, Moment::Of(event)};
    };
    raise(device.live, figures.live);
    raise(device.allocated, figures.allocated());
    raise(device.reserved, figures.reserved);
    raise(device.driver, figures.driver);
    device.most_unbacked = std::max(device.most_unbacked, figures.unbacked);
  }

  DeviceSummary Summary(int ordinal, const Catalog& catalog, const Ledger& at_end) const;

 private:
  std::array<DeviceSummary, kMaxDevices> devices_;
};

// The lines that hold the most live bytes of a device, largest first.
std::vector<Owner> LargestOwners(const Ledger& ledger, const DeviceSummary& device, Sites& sites);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_DIAGNOSE_PEAKS_H_
