#include "tools/import/log/logged_state.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "tools/allocators/frameworks.h"
#include "tools/allocators/torch_settings.h"
#include "tools/model/code_kind.h"

namespace vramtrace::logs {
namespace {

constexpr uint64_t kSmallestContext = 200 * kMiB;
// Three figures, each printed to a hundredth of a GiB.
constexpr uint64_t kPrintingError = 16 * kMiB;
// Stands for a pid that the log does not give.
constexpr uint32_t kThisProcess = UINT32_MAX;

// A pool that sizes itself takes at least this much of what is free.
uint64_t MostOf(uint64_t bytes) { return bytes / 10 * 7; }

uint64_t Sum(const std::vector<OtherProcess>& processes) {
  uint64_t bytes = 0;
  for (const OtherProcess& process : processes) bytes += process.bytes;
  return bytes;
}

void SetOthers(uint64_t bytes, std::vector<OtherProcess> listed, DeviceUsage& usage) {
  std::ranges::stable_sort(listed, std::greater(), &OtherProcess::bytes);
  usage.others = bytes;
  usage.unlisted = SaturatingSub(bytes, Sum(listed));
  usage.listed = std::move(listed);
}

// In a container NVML has the host's pids, so PyTorch lists its own process as a stranger. That is
// the smallest that could hold the pool, if it fits the pool well or nobody else could be it. If
// part of the pool is not on the device, it is taken to be the largest.
void RecognizeSelf(ParsedOom& oom, uint64_t used) {
  if (!oom.reserved) return;
  std::ranges::stable_sort(oom.processes, {}, &OtherProcess::bytes);
  const auto self = std::ranges::lower_bound(
      oom.processes, SaturatingSub(*oom.reserved, kPrintingError), {}, &OtherProcess::bytes);
  if (self == oom.processes.end()) {
    if (!oom.is_overcommitted || oom.processes.empty()) return;
    oom.own = oom.processes.back().bytes;
    return oom.processes.pop_back();
  }
  if (self->bytes <= *oom.reserved + LargestContext(oom.total.value_or(0)) ||
      SaturatingSub(used, Sum(oom.processes)) < *oom.reserved + kSmallestContext) {
    oom.own = self->bytes;
    oom.processes.erase(self);
  }
}

// For a message that gives the device's size and free bytes.
void ReadSample(ParsedOom& oom, const DeviceFacts& device, FailureState& state, LogFacts& facts) {
  DeviceUsage& usage = state.usage;
  const uint64_t used = SaturatingSub(oom.total.value_or(0), oom.free.value_or(0));
  const uint64_t reserved = oom.reserved.value_or(0);
  const uint64_t context = LargestContext(oom.total.value_or(0));
  // NVML's figure is wrong on some systems. One that completes the device's sum is right.
  const uint64_t sum = oom.own.value_or(0) + Sum(oom.processes);
  const bool adds_up =
      oom.own > 0 && sum + kSmallestContext >= used && sum <= used + kSmallestContext;
  const bool is_short = oom.own && *oom.own + kPrintingError < reserved;
  oom.is_overcommitted = reserved > used + kSmallestContext || (is_short && adds_up);
  if (oom.own == 0 || (is_short && !adds_up)) oom.own.reset();
  if (!oom.own) RecognizeSelf(oom, used);

  const uint64_t listed = Sum(oom.processes);
  if (oom.own) {
    usage.own = oom.own;
    usage.own_pid = kThisProcess;
    const uint64_t rest = SaturatingSub(used, *oom.own);
    SetOthers(SaturatingSub(rest, listed) > kSmallestContext ? rest : listed, oom.processes, usage);
  } else if (oom.reserved && listed != 0) {
    SetOthers(std::min(listed, SaturatingSub(used, reserved)), oom.processes, usage);
  } else if (oom.wanted) {
    SetOthers(used > context ? used : 0, {}, usage);  // Nothing was loaded yet.
  } else if (oom.reserved && device.used > context &&
             device.used <= SaturatingSub(used, reserved) + kPrintingError) {
    SetOthers(device.used.value_or(0), device.processes, usage);
    facts.relies_on_table = true;
  }
}

// For a message with no figures at all, beside a table from nvidia-smi.
void ReadTable(ParsedOom& oom, const DeviceFacts& device, FailureState& state, LogFacts& facts) {
  oom.total = device.total;
  // If the two do not fit on the device together, the table counts this job too.
  const uint64_t held = device.used.value_or(0) + oom.reserved.value_or(0);
  if (!device.used || !device.total || held > *device.total) return;
  state.free = *device.total - held;
  SetOthers(*device.used, device.processes, state.usage);
  facts.relies_on_table = true;
}

// A BFC pool's limit stands for the device, unless the log shows that the device is much larger.
void ReadPoolInit(ParsedOom& oom, const DeviceFacts& device, FailureState& state, LogFacts& facts) {
  state.driver_refused = oom.driver_refused;
  if (!oom.limit) return;
  const uint64_t room = SaturatingSub(*oom.limit, oom.reserved.value_or(*oom.limit));
  state.driver_refused = room >= state.needed;
  if (!state.driver_refused) state.free = room;
  PoolInitState& pool_init = state.pool_init.emplace(PoolInitState{.usage = {}, .set_limit = true});

  const uint64_t total = device.total.value_or(0);
  if (*oom.limit >= MostOf(total)) return;
  oom.total = total;
  const bool table_leaves_room = device.used && *device.used + *oom.limit <= total;
  facts.relies_on_table = !device.free_at_start && table_leaves_room;
  const Bytes free = facts.relies_on_table ? total - *device.used : device.free_at_start;
  if (!free) return;
  if (!state.driver_refused) state.free = SaturatingSub(*free, oom.reserved.value_or(*oom.limit));
  // The device's generation is not shown, so this allows for the largest reserve.
  if (*oom.limit < MostOf(SaturatingSub(*free, TensorFlowsReserve(*free, UINT32_MAX))) &&
      !state.driver_refused) {
    state.pool_init.reset();
    oom.limit_is_automatic = false;
    return;
  }
  SetOthers(SaturatingSub(total, *free),
            facts.relies_on_table ? device.processes : std::vector<OtherProcess>(),
            pool_init.usage);
  state.usage = pool_init.usage;
}

void CompleteDump(ParsedOom& oom, const DeviceFacts& device, double live_share) {
  if (!oom.limit) oom.limit = device.pool_limit;

  // Old dumps do not say how much of its limit the pool has. It takes all, unless told to grow.
  if (!oom.reserved && oom.live && !oom.driver_refused) oom.reserved = oom.limit;
  // The compiler's budget is most of the pool, less what the computation's inputs take.
  if (!oom.limit && oom.compiler_budget && !oom.dump.occupancy_map.empty() &&
      static_cast<double>(MostOf(oom.request.value_or(0))) * (1 - live_share) >
          static_cast<double>(*oom.compiler_budget)) {
    oom.limit = oom.compiler_budget;
  } else {
    oom.compiler_budget.reset();
  }
}

void CompleteBudget(ParsedOom& oom, const DeviceFacts& device) {
  if (!device.total || !device.pool_limit || !device.loaded) return;
  oom.total = device.total;
  oom.limit = device.pool_limit;
  oom.live = oom.reserved = *device.loaded + oom.wanted.value_or(0);
}

uint64_t Needed(const ParsedOom& oom, const FailureState& state) {
  if (!oom.request) {
    if (oom.blames_cap) return 1;
    // A context or a library's handle wanted more than was free, if that is believable.
    return oom.wanted.value_or(LargestContext(oom.total.value_or(0)));
  }
  return oom.pool == proto::PYTORCH ? TorchRules().SegmentFor(state.request) : state.request;
}

// Sorts the chunks, and takes the pool's size from them if they add up to the dump's own totals.
bool CheckDump(ParsedOom& oom) {
  constexpr uint64_t kPastAnyAddress = uint64_t{1} << 60;
  if (oom.dump.chunks.empty() || !oom.live) return false;
  std::ranges::sort(oom.dump.chunks, {}, &Chunk::address);
  uint64_t reserved = 0;
  uint64_t live = 0;
  uint64_t end = 0;
  for (const Chunk& chunk : oom.dump.chunks) {
    if (chunk.size == 0 || chunk.address < end || chunk.address >= kPastAnyAddress) {
      return false;
    }
    end = chunk.address + chunk.size;
    reserved += chunk.size;
    live += chunk.in_use ? chunk.size : 0;
  }
  const bool is_whole =
      Agrees(live, *oom.live) && Agrees(reserved, oom.reserved.value_or(reserved));
  if (is_whole) oom.reserved = reserved;
  return is_whole;
}

// PyTorch adds the free blocks of private pools to what it calls allocated.
uint64_t TakeIdleFromLive(ParsedOom& oom) {
  if (!oom.live) return 0;
  const uint64_t idle = std::min(oom.idle_in_private_pools.value_or(0), *oom.live);
  *oom.live -= idle;
  return idle;
}

FailureState StateOf(ParsedOom& oom, const DeviceFacts& device, LogFacts& facts) {
  FailureState state{.request = std::min(oom.request.value_or(0), kLargestSize),
                     .refused_by_pool = true,
                     .driver_refused = true,
                     .total = {},
                     .free = oom.free,
                     .stats = {},
                     .memory = oom.on_host ? proto::PINNED_HOST : proto::ON_DEVICE};
  if (oom.limit == 0) oom.limit.reset();
  if (oom.total == 0) oom.total.reset();
  state.idle_in_graphs = TakeIdleFromLive(oom);
  if (!oom.dump.occupancy_map.empty()) {
    state.hints.live_share =
        1 - static_cast<double>(std::ranges::count(oom.dump.occupancy_map, '_')) /
                static_cast<double>(oom.dump.occupancy_map.size());
  }
  const bool is_dump = oom.limit_is_automatic;
  state.needed = Needed(oom, state);
  if (is_dump) CompleteDump(oom, device, state.hints.live_share);
  bool fills_device = false;
  if (oom.limit_is_budget) {
    CompleteBudget(oom, device);
    if (oom.live) state.free = SaturatingSub(oom.total.value_or(0), *oom.live);
  } else if (is_dump && (oom.limit || !device.used)) {
    ReadPoolInit(oom, device, state, facts);
  } else if (oom.total && oom.free) {
    ReadSample(oom, device, state, facts);
  } else if (oom.total && oom.reserved && *oom.reserved + state.request > *oom.total) {
    state.free = SaturatingSub(*oom.total, *oom.reserved);  // At most, and that is too little.
    fills_device = true;
  } else if (!oom.total && !oom.on_host) {
    oom.free ? void(oom.total = device.total) : ReadTable(oom, device, state, facts);
  }
  state.total = oom.total;
  state.needed = Needed(oom, state);

  MemoryStats& stats = state.stats;
  stats.live = oom.live.value_or(0);
  stats.driver = stats.reserved = std::max(stats.live, oom.reserved.value_or(0));
  stats.limit = oom.limit;
  // A cap that was within a printing error of binding, on a device with room, did bind.
  if (const uint64_t reach = stats.reserved + state.needed;
      !is_dump && oom.limit >= reach && oom.limit < reach + kPrintingError) {
    stats.limit = reach - 1;
  }
  state.device = stats;

  state.hints.lacks_request = !oom.request && (!oom.names_no_size || is_dump);
  // With neither a limit nor the device's figure, nothing says how much more the pool could get.
  state.hints.lacks_pool = !oom.live || !oom.reserved || (!oom.limit && !oom.free && !fills_device);
  state.hints.blames_cap = oom.blames_cap;
  state.hints.exceeds_buffer_limit = oom.exceeds_buffer_limit;
  return state;
}

DeviceLedger PrintedLedger(const ParsedOom& oom, const FailureState& state) {
  const bool has_sample = oom.total && oom.free;
  DeviceLedger ledger;
  ledger.total = oom.total;
  ledger.free = oom.free;
  if (state.usage.others != 0 || (has_sample && oom.own))
    ledger.other_processes = state.usage.others;
  if (!oom.on_host) ledger.nvml = oom.own;
  if (has_sample && !state.hints.lacks_pool) ledger.unattributed = state.unattributed();
  ledger.live = oom.live;
  if (oom.live && oom.reserved) ledger.cached = state.stats.cached();
  ledger.reserved = oom.reserved;
  if (!oom.compiler_budget) ledger.limit = oom.limit;
  return ledger;
}

}  // namespace

Failure FailureOf(ParsedOom& oom, LogFacts& facts) {
  oom.dump.is_whole = CheckDump(oom);
  const FailureState state = StateOf(oom, facts.devices[oom.device.value_or(0)], facts);
  Failure failure{
      .outcome = oom.outcome(),
      .device = oom.device,
      .api = oom.pool && !oom.source->pool ? NameOf(*oom.pool) : std::string(oom.source->name),
      .requested = oom.request == 0 ? std::nullopt : oom.request,
      .state = state,
      .ledger = PrintedLedger(oom, state),
      .pool = oom.pool,
      .source = {{.origin = 1}, proto::POOL}};
  if (const auto& line = oom.user_line) {
    failure.site.user = {.frame = *line, .short_path = std::string(FileName(line->file()))};
    failure.site.stack = {*failure.site.user};
  }
  if (!oom.dump.is_whole) return failure;
  for (const Chunk& chunk : oom.dump.chunks) {
    failure.largest_hole =
        std::max(failure.largest_hole.value_or(0), chunk.in_use ? 0 : chunk.size);
  }
  return failure;
}

}  // namespace vramtrace::logs
