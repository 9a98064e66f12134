#include "tools/import/log/logged_state.h"

#include <algorithm>
#include <functional>

#include "tools/allocators/frameworks.h"
#include "tools/allocators/torch_rules.h"

namespace vramtrace::logs {
namespace {

constexpr uint64_t kSmallestContext = 200 * kMiB;
// Three figures, each printed to a hundredth of a GiB.
constexpr uint64_t kPrintingError = 16 * kMiB;
// Stands for a pid that the log does not give.
constexpr uint32_t kThisProcess = UINT32_MAX;

// A pool that sizes itself takes at least this much of what is free.
uint64_t MostOf(uint64_t bytes) { return bytes / 10 * 7; }

uint64_t Sum(const std::vector<Neighbour>& processes) {
  uint64_t bytes = 0;
  for (const Neighbour& process : processes) bytes += process.bytes;
  return bytes;
}

void SetOthers(uint64_t bytes, std::vector<Neighbour> listed, Occupancy& occupancy) {
  std::ranges::stable_sort(listed, std::greater(), &Neighbour::bytes);
  occupancy.others = bytes;
  occupancy.unlisted = Excess(bytes, Sum(listed));
  occupancy.listed = std::move(listed);
}

// In a container NVML has the host's pids, so PyTorch lists its own process as a stranger. That is
// the smallest that could hold the pool, if it fits the pool well or nobody else could be it.
void RecogniseSelf(Report& report, uint64_t used) {
  if (!report.reserved) return;
  std::ranges::stable_sort(report.processes, {}, &Neighbour::bytes);
  const auto self = std::ranges::lower_bound(
      report.processes, Excess(*report.reserved, kPrintingError), {}, &Neighbour::bytes);
  if (self == report.processes.end()) return;
  if (self->bytes <= *report.reserved + LargestContext(report.total.value_or(0)) ||
      Excess(used, Sum(report.processes)) < *report.reserved + kSmallestContext) {
    report.own = self->bytes;
    report.processes.erase(self);
  }
}

// For a message that gives the device's size and free bytes.
void ReadSample(Report& report, const DeviceFacts& device, Reading& reading) {
  Occupancy& occupancy = reading.evidence.occupancy;
  const uint64_t used = Excess(report.total.value_or(0), report.free.value_or(0));
  const uint64_t reserved = report.reserved.value_or(0);
  const uint64_t context = LargestContext(report.total.value_or(0));
  if (report.own && (report.own == 0 || *report.own + kPrintingError < reserved))
    report.own.reset();
  if (!report.own) RecogniseSelf(report, used);

  const uint64_t listed = Sum(report.processes);
  if (report.own) {
    occupancy.own = report.own;
    occupancy.own_pid = kThisProcess;
    const uint64_t rest = Excess(used, *report.own);
    SetOthers(Excess(rest, listed) > kSmallestContext ? rest : listed, report.processes, occupancy);
  } else if (report.reserved && listed != 0) {
    SetOthers(std::min(listed, Excess(used, reserved)), report.processes, occupancy);
  } else if (report.wanted) {
    SetOthers(used > context ? used : 0, {}, occupancy);  // Nothing was loaded yet.
  } else if (report.reserved && device.used > context &&
             device.used <= Excess(used, reserved) + kPrintingError) {
    SetOthers(device.used.value_or(0), device.processes, occupancy);
    reading.relies_on_table = true;
  }
}

// For a message with no figures at all, beside a table from nvidia-smi.
void ReadTable(Report& report, const DeviceFacts& device, Reading& reading) {
  report.total = device.total;
  // If the two do not fit on the device together, the table counts this job too.
  const uint64_t held = device.used.value_or(0) + report.reserved.value_or(0);
  if (!device.used || !device.total || held > *device.total) return;
  reading.evidence.free = *device.total - held;
  SetOthers(*device.used, device.processes, reading.evidence.occupancy);
  reading.relies_on_table = true;
}

// A BFC pool's limit stands for the device, unless the log shows that the device is much larger.
void ReadSizing(Report& report, const DeviceFacts& device, Reading& reading) {
  Evidence& evidence = reading.evidence;
  evidence.driver_refused = report.driver_refused;
  if (!report.limit) return;
  const uint64_t room = Excess(*report.limit, report.reserved.value_or(*report.limit));
  evidence.driver_refused = room >= evidence.needed;
  if (!evidence.driver_refused) evidence.free = room;
  Sizing& sizing = evidence.sizing.emplace(Sizing{.occupancy = {}, .set_limit = true});

  const uint64_t total = device.total.value_or(0);
  if (*report.limit >= MostOf(total)) return;
  report.total = total;
  const bool table_leaves_room = device.used && *device.used + *report.limit <= total;
  reading.relies_on_table = !device.free_at_start && table_leaves_room;
  const Bytes free = reading.relies_on_table ? total - *device.used : device.free_at_start;
  if (!free) return;
  if (!evidence.driver_refused)
    evidence.free = Excess(*free, report.reserved.value_or(*report.limit));
  // The device's generation is not shown, so this allows for the largest reserve.
  if (*report.limit < MostOf(Excess(*free, TensorFlowsReserve(*free, UINT32_MAX))) &&
      !evidence.driver_refused) {
    evidence.sizing.reset();
    report.limit_is_automatic = false;
    return;
  }
  SetOthers(Excess(total, *free),
            reading.relies_on_table ? device.processes : std::vector<Neighbour>(),
            sizing.occupancy);
  evidence.occupancy = sizing.occupancy;
}

void CompleteDump(Report& report, const DeviceFacts& device, const std::optional<AddressMap>& map,
                  double live_share) {
  if (!report.limit) report.limit = device.pool_limit;
  if (map) report.reserved = map->reserved;
  // Old dumps do not say how much of its limit the pool has. It takes all, unless told to grow.
  if (!report.reserved && report.live && !report.driver_refused) report.reserved = report.limit;
  // The compiler's budget is most of the pool, less what the computation's inputs take.
  if (!report.limit && report.compiler_budget && !report.picture.empty() &&
      static_cast<double>(MostOf(report.request.value_or(0))) * (1 - live_share) >
          static_cast<double>(*report.compiler_budget)) {
    report.limit = report.compiler_budget;
  } else {
    report.compiler_budget.reset();
  }
}

void CompleteBudget(Report& report, const DeviceFacts& device) {
  if (!device.total || !device.pool_limit || !device.loaded) return;
  report.total = device.total;
  report.limit = device.pool_limit;
  report.live = report.reserved = *device.loaded + report.wanted.value_or(0);
}

uint64_t Needed(const Report& report, const Evidence& evidence) {
  if (!report.request) {
    if (report.blames_cap) return 1;
    // A context or a library's handle wanted more than was free, if that is believable.
    return report.wanted.value_or(LargestContext(report.total.value_or(0)));
  }
  return report.pool == proto::PYTORCH ? TorchRules().SegmentFor(evidence.request)
                                       : evidence.request;
}

}  // namespace

Reading ReadEvidence(Report& report, const DeviceFacts& device,
                     const std::optional<AddressMap>& map) {
  Reading reading{.evidence = {.request = report.request.value_or(0),
                               .refused_by_pool = true,
                               .driver_refused = true,
                               .total = {},
                               .free = report.free,
                               .figures = {},
                               .memory = report.on_host ? proto::PINNED_HOST : proto::ON_DEVICE}};
  Evidence& evidence = reading.evidence;
  Partial& partial = reading.partial;
  if (report.limit == 0) report.limit.reset();
  if (report.total == 0) report.total.reset();
  if (!report.picture.empty()) {
    partial.live_share = 1 - static_cast<double>(std::ranges::count(report.picture, '_')) /
                                 static_cast<double>(report.picture.size());
  }
  const bool is_dump = report.limit_is_automatic;
  evidence.needed = Needed(report, evidence);
  if (is_dump) CompleteDump(report, device, map, partial.live_share);
  if (report.limit_is_budget) {
    CompleteBudget(report, device);
    if (report.live) evidence.free = Excess(report.total.value_or(0), *report.live);
  } else if (is_dump && (report.limit || !device.used)) {
    ReadSizing(report, device, reading);
  } else if (report.total && report.free) {
    ReadSample(report, device, reading);
  } else if (!report.total && !report.on_host) {
    report.free ? void(report.total = device.total) : ReadTable(report, device, reading);
  }
  evidence.total = report.total;
  evidence.needed = Needed(report, evidence);

  Figures& figures = evidence.figures;
  figures.live = report.live.value_or(0);
  figures.driver = figures.reserved = std::max(figures.live, report.reserved.value_or(0));
  figures.limit = report.limit;
  // A cap that was within a printing error of binding, on a device with room, did bind.
  if (const uint64_t reach = figures.reserved + evidence.needed;
      !is_dump && report.limit >= reach && report.limit < reach + kPrintingError) {
    figures.limit = reach - 1;
  }
  evidence.device = figures;

  partial.lacks_request = !report.request && (!report.names_no_size || is_dump);
  // With neither a limit nor the device's figure, nothing says how much more the pool could get.
  partial.lacks_pool = !report.live || !report.reserved || (!report.limit && !report.free);
  partial.blames_cap = report.blames_cap;
  return reading;
}

}  // namespace vramtrace::logs
