#include "tools/report/device_report.h"

#include <algorithm>
#include <map>
#include <memory>
#include <span>
#include <utility>

#include "tools/analysis/bfc_dump.h"
#include "tools/analysis/ledger_cursor.h"

namespace vramtrace {
namespace {

constexpr size_t kMostBuckets = 8192;
constexpr size_t kFewestBuckets = 48;
constexpr size_t kMostSnapshots = 200;
constexpr SnapshotBuilder::Limits kSmallestSnapshot = {.pieces = 40, .groups = 12};

// Snapshots between the markers may cost about half of what reading the events did. The least gives
// a short trace enough of them, and the most bounds their size.
constexpr uint64_t kEventsPerCost = 16;
constexpr uint64_t kLeastBudget = 300'000;
constexpr uint64_t kMostBudget = 2'400'000;
// Reaching a moment costs up to a checkpoint's worth of events, so a long trace pays for each.
constexpr uint64_t kEventsPerSnapshot = 150'000;
constexpr uint64_t kShortTrace = 1'000'000;
constexpr size_t kFewestSnapshots = 24;

// By event number. A marker from before the trace's first event has no point.
std::map<uint64_t, const TimelinePoint*> MarkedPoints(const Timeline& timeline) {
  std::map<uint64_t, const TimelinePoint*> points;
  for (const Marker& marker : timeline.markers) {
    if (marker.kind == Marker::kStep || marker.kind == Marker::kPhase) continue;
    const auto bucket =
        std::ranges::lower_bound(timeline.buckets, marker.at.event, {},
                                 [](const Bucket& each) { return each.last.at.event; });
    if (bucket != timeline.buckets.end() && bucket->last.at.event == marker.at.event)
      points[marker.at.event] = &bucket->last;
  }
  return points;
}

const TimelinePoint& HighestOf(std::span<const Bucket> buckets, bool has_pool) {
  const auto level = [has_pool](const Bucket& bucket) {
    return has_pool ? bucket.highest.live : bucket.highest.outside_pools;
  };
  return std::ranges::max_element(buckets, {}, level)->highest;
}

// Goes forward through a trace, by a checkpoint wherever that saves steps.
class Cursor {
 public:
  explicit Cursor(TraceReader& trace) : trace_(trace) {}

  // Applies all events up to this one, which it returns; null if the trace no longer has it.
  const Event* Reach(uint64_t number) {
    const size_t run = trace_.RunOf(number);
    if (number < trace_.BeginOf(run)) return nullptr;
    if (!cursor_ || CheckpointAtOrBefore(trace_, number) >= next_)
      cursor_ = std::make_unique<LedgerCursor>(trace_, number, run);
    const Event* event = cursor_->Next();
    while (event != nullptr && event->index < number) event = cursor_->Next();
    next_ = number + 1;
    return event;
  }

  const Ledger& ledger() const { return cursor_->ledger(); }

 private:
  TraceReader& trace_;
  std::unique_ptr<LedgerCursor> cursor_;
  uint64_t next_ = 0;
};

void AddSnapshots(TraceReader& trace, SnapshotBuilder& builder, size_t thinning,
                  DeviceReport& report) {
  Cursor cursor(trace);
  const auto take = [&](const TimelinePoint& point) {
    if (!report.snapshots.empty() && report.snapshots.back().ledger.at.event == point.at.event)
      return;
    const Event* event = cursor.Reach(point.at.event);
    if (event == nullptr) return;
    report.snapshots.push_back(builder.Take(cursor.ledger(), report.device, event->stack));
    report.snapshots.back().ledger = point;
  };
  std::map<uint64_t, const TimelinePoint*> marked = MarkedPoints(report.timeline);
  const auto take_marked_up_to = [&](uint64_t event) {
    for (; !marked.empty() && marked.begin()->first <= event; marked.erase(marked.begin()))
      take(*marked.begin()->second);
  };

  const uint64_t events = trace.end_event() - trace.begin_event();
  const size_t most =
      (events < kShortTrace
           ? kMostSnapshots
           : std::clamp<size_t>(events / kEventsPerSnapshot, kFewestSnapshots, kMostSnapshots)) /
      thinning;
  const uint64_t budget =
      std::clamp(events / kEventsPerCost, kLeastBudget, kMostBudget) / thinning + 1;
  const size_t buckets = report.timeline.buckets.size();
  std::span<const Bucket> rest = report.timeline.buckets;
  // One snapshot for each range. The more the last one cost, the longer the next range is.
  for (uint64_t cost = 0; most != 0 && !rest.empty() && cost < budget;) {
    const size_t length =
        std::min(rest.size(), std::max((buckets + most - 1) / most, buckets * cost / budget));
    const TimelinePoint& highest = HighestOf(rest.first(length), report.device.has_pool);
    rest = rest.subspan(length);
    take_marked_up_to(SaturatingSub(highest.at.event, 1));
    const uint64_t before = builder.cost();
    take(highest);
    cost = builder.cost() - before;
  }
  take_marked_up_to(UINT64_MAX);
}

// At the failure, the verdict's own figures rule.
void AdoptFailureLedger(const Failure& failure, DeviceReport& report) {
  if (report.device.ordinal != failure.device) return;
  for (MemorySnapshot& snapshot : report.snapshots) {
    if (snapshot.ledger.at.event != failure.event()) continue;
    snapshot.ledger.unattributed = failure.ledger.unattributed;
    snapshot.ledger.other_processes = failure.ledger.other_processes;
    snapshot.ledger.free = failure.ledger.free;
  }
}

}  // namespace

std::vector<DeviceReport> BuildDeviceReports(TraceReader& trace, const Diagnosis& diagnosis,
                                             size_t thinning, SiteTable& table) {
  std::vector<DeviceSummary> devices = diagnosis.devices;
  std::erase_if(devices, [&diagnosis](const DeviceSummary& device) {
    return device.peaks.reserved.bytes == 0 && device.peaks.live.bytes == 0 &&
           !(diagnosis.main_device && diagnosis.main_device->ordinal == device.ordinal);
  });
  if (devices.empty()) return {};
  thinning *= devices.size();

  StageClassifier stages(trace.catalog());
  std::vector<Timeline> timelines = FollowDevices(
      trace, diagnosis, devices, std::max(kMostBuckets / thinning, kFewestBuckets), stages);
  // Fewer snapshots make most of the saving, so each is thinned less.
  const size_t cut = thinning / 8 + 1;
  SnapshotBuilder builder(trace.catalog(), diagnosis,
                          {std::max(kFullSnapshot.pieces / cut, kSmallestSnapshot.pieces),
                           std::max(kFullSnapshot.groups / cut, kSmallestSnapshot.groups)},
                          stages, table);
  std::vector<DeviceReport> reports;
  for (size_t i = 0; i < devices.size(); ++i) {
    reports.push_back({std::move(devices[i]), std::move(timelines[i]), {}});
    AddSnapshots(trace, builder, thinning, reports.back());
    if (diagnosis.failure) AdoptFailureLedger(*diagnosis.failure, reports.back());
  }
  return reports;
}

void RenumberSites(DeviceReport& report, const std::vector<SiteId>& numbers) {
  for (MemorySnapshot& snapshot : report.snapshots) {
    for (Segment& segment : snapshot.segments) {
      for (Piece& piece : segment.pieces) piece.site = numbers[piece.site];
    }
    for (GroupTotals* groups : {&snapshot.by_stack, &snapshot.by_line, &snapshot.by_category,
                                &snapshot.by_module, &snapshot.by_library}) {
      for (GroupTotal& group : groups->largest) group.site = numbers[group.site];
    }
  }
}

std::optional<MemorySnapshot> SnapshotOfDump(const Diagnosis& diagnosis, SiteTable& table) {
  const logs::LoggedFailure* logged = diagnosis.logged_failure();
  if (logged == nullptr || !logged->dump.is_whole) return std::nullopt;
  Ledger ledger;
  logs::EnterChunks(*logged, ledger);
  const Catalog catalog = logs::CatalogOf(*logged);
  DeviceSummary device;
  device.has_pool = true;
  device.pools = {{catalog.pool_table().pool(proto::POOL).framework, proto::POOL, {}, {}}};
  StageClassifier stages(catalog);
  return SnapshotBuilder(catalog, diagnosis, kFullSnapshot, stages, table).Take(ledger, device, 0);
}

}  // namespace vramtrace
