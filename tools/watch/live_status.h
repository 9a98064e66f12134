#ifndef VRAMTRACE_TOOLS_WATCH_LIVE_STATUS_H_
#define VRAMTRACE_TOOLS_WATCH_LIVE_STATUS_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tools/model/diagnosis.h"

// What is known about a process as of its latest event. Plain data, as a Diagnosis is.
namespace vramtrace {

// These take a walk over every live block, so they may lag behind the ledger.
struct LiveDetails {
  std::optional<uint64_t> largest_hole;
  std::vector<AllocationGroup> lines;  // Largest first.
  std::vector<AllocationGroup> outside_pools;
};

struct LiveGpu {
  DeviceSummary device;  // Its peaks are only those since the watching began.
  FailureState ledger;   // With no request.
  std::vector<PoolStats> pools;
  LiveDetails details = {};
  std::string uuid = {};
  std::optional<int64_t> sampled_unix_us = std::nullopt;  // By this process.
  int64_t sample_age_us = 0;  // Of the one that `ledger` rests on, at the latest event.
};

struct LiveStatus : ProcessInfo {
  std::string problem;  // Why the file cannot be read, if it cannot.
  bool is_running = false;
  EventTime latest;
  std::vector<LiveGpu> gpus;
  std::optional<Diagnosis> diagnosis;  // Of the whole trace, some time ago.

  int64_t unix_us() const { return process.start_unix_us() + latest.time_us; }
};

// A process samples its GPU only when it calls the driver, which a steady job seldom does. So those
// that share a GPU all take what is free from the one that sampled it last.
void ShareSamples(std::span<LiveStatus* const> job);

// In microseconds from the latest event, if the process runs on and leaks as it has.
std::optional<int64_t> TimeToOutOfMemory(const LiveStatus& status);

// Whether `first` is the one to look at: by failure or leak, then running, then fullest.
bool NeedsMoreAttention(const LiveStatus& first, const LiveStatus& second);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_WATCH_LIVE_STATUS_H_
