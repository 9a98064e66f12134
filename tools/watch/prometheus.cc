#include "tools/watch/prometheus.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tools/render/format.h"

namespace vramtrace {
namespace {

using Reading = std::optional<uint64_t>;

template <typename... Subject>
struct Gauge {
  const char* name;
  const char* help;
  Reading (*read)(const Subject&...);
};

// What an ended process held is free again.
Reading WhileRunning(const LiveStatus& process, Reading reading) {
  return process.is_running ? reading : std::nullopt;
}

Reading PeakOf(const LiveStatus& process, const LiveGpu& gpu) {
  uint64_t peak = gpu.device.peaks.live.bytes;
  if (!process.diagnosis) return peak;
  for (const DeviceSummary& device : process.diagnosis->devices) {
    if (device.ordinal == gpu.device.ordinal) peak = std::max(peak, device.peaks.live.bytes);
  }
  return peak;
}

constexpr auto kProcessGauges = std::to_array<Gauge<LiveStatus>>({
    {"running", "1 while the process runs.",
     [](const LiveStatus& process) -> Reading { return process.is_running ? 1 : 0; }},
    {"failed_requests", "Out-of-memory errors so far.",
     [](const LiveStatus& process) -> Reading {
       if (!process.diagnosis) return std::nullopt;
       const FailureCounts& counts = process.diagnosis->failures;
       return counts.fatal + counts.survived + counts.unknown;
     }},
    {"leak_bytes_per_step", "How much live memory grows in a step; 0 if no leak is found.",
     [](const LiveStatus& process) -> Reading {
       if (!process.diagnosis) return std::nullopt;
       const std::optional<Leak>& leak = process.diagnosis->trends.leak;
       return leak ? leak->bytes_per_step : 0;
     }},
    {"out_of_memory_in_seconds", "Until a leak fills the GPU.",
     [](const LiveStatus& process) -> Reading {
       return TimeToOutOfMemory(process).transform(
           [](int64_t time_us) { return static_cast<uint64_t>(time_us / 1'000'000); });
     }},
});

constexpr auto kGpuGauges = std::to_array<Gauge<LiveStatus, LiveGpu>>({
    {"live_bytes", "In use by the process's tensors, or without a pool by its allocations.",
     [](const LiveStatus& process, const LiveGpu& gpu) {
       const MemoryStats& stats = gpu.ledger.device;
       return WhileRunning(process,
                           gpu.device.has_pool ? stats.live : stats.driver - stats.driver_rounding);
     }},
    {"reserved_bytes", "Held by the process's pools, in use or not.",
     [](const LiveStatus& process, const LiveGpu& gpu) {
       return WhileRunning(process, gpu.ledger.device.reserved);
     }},
    {"outside_pools_bytes", "Taken from the driver by the process's other libraries.",
     [](const LiveStatus& process, const LiveGpu& gpu) {
       return WhileRunning(process, gpu.ledger.device.outside_pools());
     }},
    {"largest_hole_bytes", "The largest free block inside the pool.",
     [](const LiveStatus& process, const LiveGpu& gpu) {
       return WhileRunning(process, gpu.details.largest_hole);
     }},
    {"free_bytes", "Free on the GPU.",
     [](const LiveStatus& process, const LiveGpu& gpu) {
       return WhileRunning(process, gpu.ledger.free);
     }},
    {"total_bytes", "The size of the GPU.",
     [](const LiveStatus&, const LiveGpu& gpu) { return gpu.device.total_bytes; }},
    {"peak_live_bytes", "The most that has been live.", PeakOf},
});

// The trace's name tells apart processes that share a rank, as after a restart.
std::string LabelsOf(const LiveStatus& process) {
  const std::string trace = Printable(std::filesystem::path(process.path).stem().string());
  return absl::StrCat("trace=\"", absl::StrReplaceAll(trace, {{"\\", "\\\\"}, {"\"", "\\\""}}),
                      "\"", process.rank ? absl::StrCat(",rank=\"", *process.rank, "\"") : "");
}

}  // namespace

std::string RenderPrometheus(std::span<const LiveStatus* const> job) {
  std::string text(kPrometheusOpening);
  const auto describe = [&text](const auto& gauge) {
    absl::StrAppend(&text, "# HELP vramtrace_", gauge.name, " ", gauge.help, "\n# TYPE vramtrace_",
                    gauge.name, " gauge\n");
  };
  const auto add = [&text](const char* name, const std::string& labels, Reading reading) {
    if (reading) absl::StrAppend(&text, "vramtrace_", name, "{", labels, "} ", *reading, "\n");
  };
  for (const auto& gauge : kProcessGauges) {
    describe(gauge);
    for (const LiveStatus* process : job) {
      if (process->problem.empty()) add(gauge.name, LabelsOf(*process), gauge.read(*process));
    }
  }
  for (const auto& gauge : kGpuGauges) {
    describe(gauge);
    for (const LiveStatus* process : job) {
      for (const LiveGpu& gpu : process->gpus) {
        add(gauge.name, absl::StrCat(LabelsOf(*process), ",gpu=\"", gpu.device.ordinal, "\""),
            gauge.read(*process, gpu));
      }
    }
  }
  return text;
}

}  // namespace vramtrace
