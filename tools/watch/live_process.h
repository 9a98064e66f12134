#ifndef VRAMTRACE_TOOLS_WATCH_LIVE_PROCESS_H_
#define VRAMTRACE_TOOLS_WATCH_LIVE_PROCESS_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "tools/watch/live_status.h"

namespace vramtrace {

// Keeps one process's ledger up with its trace, even if another file takes the trace's place.
class LiveProcess {
 public:
  explicit LiveProcess(std::string path);
  ~LiveProcess();

  // Takes time only for the new events.
  void Refresh();
  // Takes time for each live block.
  void UpdateDetails();
  void SetReview(Diagnosis review);

  const LiveStatus& status() const { return status_; }
  LiveStatus& status() { return status_; }
  bool has_stale_details() const { return has_stale_details_; }
  // These only ever rise, and tell when a new review could say something new.
  uint64_t refusals() const { return refusals_; }
  uint64_t most_live() const { return most_live_; }

 private:
  struct Reading;

  bool Start();
  void ReadNew();
  void UpdateLedgers();
  LiveGpu GpuNow(const DeviceSummary& device);

  LiveStatus status_;
  std::unique_ptr<Reading> reading_;
  // Checkpoints hold no samples, so the latest outlive a reading.
  std::map<int, DeviceUsage> samples_;
  bool has_stale_details_ = false;
  size_t frames_looked_up_ = 0;
  uint64_t refusals_ = 0;
  uint64_t most_live_ = 0;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_WATCH_LIVE_PROCESS_H_
