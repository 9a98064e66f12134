#include "tools/watch/live_process.h"

#include <algorithm>
#include <array>
#include <bitset>
#include <chrono>
#include <filesystem>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "tools/analysis/device_usage.h"
#include "tools/analysis/group_by.h"
#include "tools/analysis/heap_layout.h"
#include "tools/analysis/outside_pools.h"
#include "tools/analysis/peaks.h"
#include "tools/analysis/rank_env.h"
#include "trace_format/read/follower.h"

namespace vramtrace {
namespace {

// Some network file systems do not show another node's lock. There, a trace that grows is alive.
bool GrewOfLate(const std::string& path) {
  constexpr auto kLongestSilence = std::chrono::minutes(5);
  std::error_code is_gone;
  const auto written = std::filesystem::last_write_time(path, is_gone);
  return !is_gone && std::filesystem::file_time_type::clock::now() - written < kLongestSilence;
}

// What small blocks leave unused of the 2 MiB pages that they lie in. A sample counts that as
// unattributed, and it goes when they do.
uint64_t UnusedInSharedPages(const Ledger& ledger, int device) {
  constexpr uint64_t kPage = 2 * kMiB;
  absl::flat_hash_set<uint64_t> pages;
  uint64_t used = 0;
  for (const Event& block : ledger.live().Of(proto::DRIVER, proto::ALLOC)) {
    if (block.device != device || block.memory != proto::ON_DEVICE || block.held() >= kPage)
      continue;
    pages.insert(block.address / kPage);
    used += block.held();
  }
  return SaturatingSub(pages.size() * kPage, used);
}

}  // namespace

struct LiveProcess::OpenTrace {
  explicit OpenTrace(std::unique_ptr<TraceFollower> opened)
      : follower(std::move(opened)), samples(follower->catalog()) {}

  std::unique_ptr<TraceFollower> follower;
  Ledger ledger;
  PeakFinder peaks;
  DeviceUsageTracker samples;
  std::bitset<kMaxDevices> devices;
  std::array<std::optional<uint64_t>, kMaxDevices> unused_at_sample;
};

LiveProcess::LiveProcess(std::string path, NameFrames name_frames)
    : name_frames_(std::move(name_frames)) {
  status_.path = std::move(path);
  status_.coverage = Coverage::kUnfinished;
}
LiveProcess::~LiveProcess() = default;

bool LiveProcess::Start() {
  auto follower = TraceFollower::Open(status_.path);
  status_.problem = std::string(follower.status().message());
  trace_ = follower.ok() ? std::make_unique<OpenTrace>(*std::move(follower)) : nullptr;
  frames_looked_up_ = 0;
  if (trace_) ReadNew();
  return trace_ != nullptr;
}

void LiveProcess::Refresh() {
  const uint64_t before = status_.latest.event;
  if (trace_) ReadNew();
  // Asked after reading, so that a writer who has moved to a new file is not taken for dead.
  bool is_new = false;
  while (!trace_ || trace_->follower->IsReplaced()) {
    status_.is_running = false;
    if (!Start()) return;
    is_new = true;
  }
  const Catalog& catalog = trace_->follower->catalog();
  status_.coverage = trace_->follower->coverage();
  status_.ending = catalog.ending();
  status_.is_running = status_.coverage == Coverage::kStillRunning ||
                       (status_.coverage == Coverage::kTailElsewhere &&
                        (trace_->follower->is_locked() || GrewOfLate(status_.path)));
  if (!is_new && status_.latest.event == before) return;
  status_.process = catalog.process();
  status_.rank = RankOf(catalog.process());
  has_stale_details_ = true;
  UpdateLedgers();
}

void LiveProcess::ReadNew() {
  OpenTrace& trace = *trace_;
  trace.follower->ReadNew([&](std::span<const Event> events) {
    for (const Event& event : events) {
      trace.ledger.Apply(event);
      trace.peaks.Observe(event, trace.ledger);
      trace.samples.Observe(event, trace.ledger);
      trace.devices[event.device] = true;
      if (event.kind == proto::DEVICE_FREE) {
        trace.unused_at_sample[event.device] = UnusedInSharedPages(trace.ledger, event.device);
      }
      if (event.kind == proto::FAILURE && event.extra == proto::FINAL) ++failures_;
    }
    if (!events.empty()) status_.latest.time_us = events.back().time_us;
  });
  status_.latest.event = trace.follower->end_event();
}

void LiveProcess::UpdateLedgers() {
  if (!trace_) return;
  const Catalog& catalog = trace_->follower->catalog();
  std::vector<LiveGpu> before = std::exchange(status_.gpus, {});
  for (int ordinal = 0; ordinal < kMaxDevices; ++ordinal) {
    if (!trace_->devices[ordinal] && catalog.FindDevice(ordinal) == nullptr) continue;
    LiveGpu& gpu = status_.gpus.emplace_back(
        GpuNow(Summarize(trace_->peaks, ordinal, catalog, trace_->ledger)));
    for (LiveGpu& earlier : before) {
      if (earlier.device.ordinal == ordinal) gpu.details = std::move(earlier.details);
    }
    most_live_ = std::max(most_live_, gpu.device.peaks.live.bytes);
  }
}

LiveGpu LiveProcess::GpuNow(const DeviceSummary& device) {
  const Catalog& catalog = trace_->follower->catalog();
  const int ordinal = device.ordinal;
  const MemoryStats& now = device.at_end;
  LiveGpu gpu{device,
              {.total = device.total_bytes, .free = std::nullopt, .stats = now, .device = now},
              PoolsOf(trace_->ledger, catalog, ordinal)};
  if (const proto::Device* card = catalog.FindDevice(ordinal)) gpu.uuid = card->uuid();
  if (const auto& sample = trace_->samples.latest(ordinal)) samples_[ordinal] = *sample;
  const auto found = samples_.find(ordinal);
  if (found == samples_.end() || !device.total_bytes) return gpu;

  // What this process has taken since the sample came out of what was free.
  const DeviceUsage& sample = found->second;
  const auto own = [](const MemoryStats& stats) { return stats.outside_pools() + stats.reserved; };
  gpu.ledger.usage = sample;
  gpu.ledger.usage.others = std::min(sample.others, SaturatingSub(*device.total_bytes, own(now)));
  const uint64_t unused = UnusedInSharedPages(trace_->ledger, ordinal);
  gpu.ledger.free = SaturatingSub(
      sample.free + own(sample.stats) + trace_->unused_at_sample[ordinal].value_or(unused),
      own(now) + unused);
  gpu.sampled_unix_us = status_.process.start_unix_us() + sample.at.time_us;
  gpu.sample_age_us = status_.latest.time_us - sample.at.time_us;
  return gpu;
}

void LiveProcess::UpdateDetails() {
  has_stale_details_ = false;
  if (!trace_) return;
  Catalog& catalog = trace_->follower->catalog();
  // Names take long to find, and a job with Python lines is shown by those.
  const auto is_native = [](const proto::Frame& frame) { return frame.line() == 0; };
  if (std::exchange(frames_looked_up_, catalog.frames().size()) != catalog.frames().size() &&
      std::ranges::all_of(catalog.frames(), is_native)) {
    name_frames_(catalog);
  }
  const Ledger& ledger = trace_->ledger;
  SiteResolver sites(catalog);
  for (LiveGpu& gpu : status_.gpus) {
    gpu.details = {std::nullopt,
                   Grouper(catalog, sites).LargestLines(LiveBlocks(ledger, gpu.device)),
                   GroupsOutsidePools(ledger, catalog, gpu.device.ordinal, sites)};
    for (const PoolStats& pool : gpu.pools) {
      gpu.details.largest_hole = std::max(
          gpu.details.largest_hole, LargestHoleIn(LayOutPool(ledger, catalog, pool.pool_index)));
    }
  }
}

void LiveProcess::SetDiagnosis(Diagnosis diagnosis) {
  for (const DeviceSummary& device : diagnosis.devices) {
    if (device.latest) samples_.try_emplace(device.ordinal, *device.latest);
  }
  status_.diagnosis = std::move(diagnosis);
  UpdateLedgers();
}

}  // namespace vramtrace
