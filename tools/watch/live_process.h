#ifndef VRAMTRACE_TOOLS_WATCH_LIVE_PROCESS_H_
#define VRAMTRACE_TOOLS_WATCH_LIVE_PROCESS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "tools/watch/live_status.h"
#include "trace_format/read/catalog.h"

namespace vramtrace {

// Keeps one process's ledger up with its trace, even if another file takes the trace's place.
class LiveProcess {
 public:
  using NameFrames = std::function<void(Catalog&)>;  // Adds the symbols of native frames.

  LiveProcess(std::string path, NameFrames name_frames);
  ~LiveProcess();

  // Takes time only for the new events.
  void Refresh();
  // Takes time for each live block.
  void UpdateDetails();
  void SetDiagnosis(Diagnosis diagnosis);

  const LiveStatus& status() const { return status_; }
  LiveStatus& status() { return status_; }
  bool has_stale_details() const { return has_stale_details_; }
  // These only ever rise, and tell when a new diagnosis could say something new.
  uint64_t failures() const { return failures_; }
  uint64_t most_live() const { return most_live_; }

 private:
  struct OpenTrace;

  bool Start();
  void ReadNew();
  void UpdateLedgers();
  LiveGpu GpuNow(const DeviceSummary& device);

  NameFrames name_frames_;
  LiveStatus status_;
  std::unique_ptr<OpenTrace> trace_;
  // Checkpoints hold no samples, so the latest outlive an OpenTrace.
  std::map<int, DeviceUsage> samples_;
  bool has_stale_details_ = false;
  size_t frames_looked_up_ = 0;
  uint64_t failures_ = 0;
  uint64_t most_live_ = 0;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_WATCH_LIVE_PROCESS_H_
