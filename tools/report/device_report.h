#ifndef VRAMTRACE_TOOLS_REPORT_DEVICE_REPORT_H_
#define VRAMTRACE_TOOLS_REPORT_DEVICE_REPORT_H_

#include <cstddef>
#include <optional>
#include <vector>

#include "tools/report/memory_snapshot.h"
#include "tools/report/timeline.h"

namespace vramtrace {

// The most that one snapshot shows.
inline constexpr SnapshotBuilder::Limits kFullSnapshot = {.pieces = 1000, .groups = 400};

// All that there is to draw of one process on one device.
struct DeviceReport {
  DeviceSummary device;
  Timeline timeline;
  std::vector<MemorySnapshot>
      snapshots;  // In order: at the markers, and at the highest points between.
};

// One for each device that the process used. Their size is bounded, whatever the trace's, and is
// about `thinning` times less for a process that shares the room with others.
std::vector<DeviceReport> BuildDeviceReports(TraceReader& trace, const Diagnosis& diagnosis,
                                             size_t thinning, SiteTable& table);

// After SiteTable::Merge.
void RenumberSites(DeviceReport& report, const std::vector<SiteId>& numbers);

// The pool at the failure, if the log has a whole dump of it. The snapshot has no ledger.
std::optional<MemorySnapshot> SnapshotOfDump(const Diagnosis& diagnosis, SiteTable& table);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_REPORT_DEVICE_REPORT_H_
