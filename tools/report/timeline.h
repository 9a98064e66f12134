#ifndef VRAMTRACE_TOOLS_REPORT_TIMELINE_H_
#define VRAMTRACE_TOOLS_REPORT_TIMELINE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tools/analysis/training_stages.h"
#include "tools/model/diagnosis.h"
#include "trace_format/read/reader.h"

namespace vramtrace {

// A device's ledger just after one event.
struct TimelinePoint {
  EventTime at;
  uint64_t live = 0;
  uint64_t rounding = 0;
  uint64_t cached = 0;
  uint64_t outside_pools = 0;
  // These suppose that nothing but this process's allocations changed since the latest sample.
  std::optional<uint64_t> unattributed = std::nullopt;
  std::optional<uint64_t> other_processes = std::nullopt;
  std::optional<uint64_t> free = std::nullopt;
};

// A run of events. It keeps real points and no averages, so that no spike is lost.
struct Bucket {
  TimelinePoint lowest;   // By live bytes, or without a pool by the driver's.
  TimelinePoint highest;  // The same.
  TimelinePoint most_reserved;
  TimelinePoint fullest;  // By all that is used of the device.
  TimelinePoint last;
  TrainingStage phase = TrainingStage::kOther;  // Of the last allocation so far.
};

struct Marker {
  enum Kind : uint8_t { kStep, kPhase, kPeak, kFragmentationPoint, kLastFit, kFailure, kEnd };

  Kind kind;
  EventTime at;
  std::string label;
};

struct Timeline {
  uint64_t events_per_bucket = 1;  // At most.
  std::vector<Bucket> buckets;     // In order.
  std::vector<Marker> markers;
};

// One for each of `devices`, in one pass, with about `buckets` buckets. A bucket ends at every
// marker but those of steps and phases.
std::vector<Timeline> FollowDevices(TraceReader& trace, const Diagnosis& diagnosis,
                                    std::span<const DeviceSummary> devices, size_t buckets,
                                    StageClassifier& stages);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_REPORT_TIMELINE_H_
