#include "tools/report/timeline.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tools/analysis/device_usage.h"
#include "tools/analysis/ledger_cursor.h"
#include "tools/analysis/starting_state.h"

namespace vramtrace {
namespace {

// With fewer, a bucket's phase would say only where in a step it happened to end.
constexpr uint64_t kBucketsPerStepForPhases = 8;

class DeviceFollower {
 public:
  explicit DeviceFollower(const DeviceSummary& device)
      : ordinal_(device.ordinal), has_pool_(device.has_pool), total_(device.total_bytes) {}

  // `stats` and `samples` have the event applied.
  void Observe(const Event& event, const MemoryStats& stats, const DeviceUsageTracker& samples) {
    if (event.kind == proto::ALLOC) doing_ = event.stack;
    if (event.kind == proto::DEVICE_FREE) Note(samples.latest(ordinal_));
    Consider(EventTime::Of(event), stats);
  }

  Bucket Close(EventTime at, const Ledger& ledger) {
    Consider(at, ledger.stats(ordinal_));
    bucket_.last = Read(at, ledger.stats(ordinal_));
    is_empty_ = true;
    return bucket_;
  }

  // Of a span whose events are gone.
  TimelinePoint Recall(const proto::Overview::Span& span) const {
    MemoryStats stats;
    for (const proto::Overview::High& high : span.highs()) {
      if (high.device() != static_cast<uint32_t>(ordinal_)) continue;
      stats.live = high.live_bytes();
      stats.reserved = high.reserved_bytes();
      stats.driver = high.driver_bytes();
    }
    return Read({span.first_event(), span.time_us()}, stats);
  }

  StackId doing() const { return doing_; }

 private:
  void Note(const std::optional<DeviceUsage>& sample) {
    if (!sample || !total_) return;
    is_sampled_ = true;
    others_ = sample->others;
    unattributed_ = Unattributed(*total_, sample->free, others_, sample->stats);
  }

  void Consider(EventTime at, const MemoryStats& stats) {
    const uint64_t level = has_pool_ ? stats.live : stats.driver;
    const uint64_t used = stats.driver + stats.unbacked + others_ + unattributed_;
    const auto keep = [&](bool is_record, uint64_t value, uint64_t& record, TimelinePoint& point) {
      if (!is_record && !is_empty_) return;
      record = value;
      point = Read(at, stats);
    };
    keep(level < lowest_, level, lowest_, bucket_.lowest);
    keep(level > highest_, level, highest_, bucket_.highest);
    keep(stats.reserved > reserved_, stats.reserved, reserved_, bucket_.most_reserved);
    keep(used > used_, used, used_, bucket_.fullest);
    is_empty_ = false;
  }

  TimelinePoint Read(EventTime at, const MemoryStats& stats) const {
    TimelinePoint point{at, stats.live, stats.rounding, stats.cached(), stats.outside_pools()};
    if (!is_sampled_) return point;
    // If this process has since taken more than was free, the others must have let go.
    const uint64_t room = SaturatingSub(total_.value_or(0), stats.reserved + point.outside_pools);
    const uint64_t unattributed = std::min(unattributed_, room);
    const uint64_t others = std::min(others_, room - unattributed);
    point.unattributed = unattributed;
    point.other_processes = others;
    point.free = room - unattributed - others;
    return point;
  }

  int ordinal_;
  bool has_pool_;
  std::optional<uint64_t> total_;
  bool is_sampled_ = false;
  uint64_t others_ = 0;
  uint64_t unattributed_ = 0;
  StackId doing_ = 0;

  Bucket bucket_;
  bool is_empty_ = true;
  uint64_t lowest_ = 0;
  uint64_t highest_ = 0;
  uint64_t reserved_ = 0;
  uint64_t used_ = 0;
};

// Draws the events between `after` and `before` from the overview, which has only their highs.
void AddDropped(const TraceReader& trace, uint64_t after, uint64_t before, size_t most,
                const DeviceFollower& follower, std::vector<Bucket>& buckets) {
  const auto& overview = trace.overview();
  if (!overview) return;
  const size_t merged = overview->spans_size() / most + 1;
  size_t count = 0;
  for (const proto::Overview::Span& span : overview->spans()) {
    if (span.first_event() <= after || span.first_event() >= before) continue;
    const TimelinePoint point = follower.Recall(span);
    const Bucket bucket{point, point, point, point, point};
    if (count++ % merged == 0) {
      buckets.push_back(bucket);
    } else if (const TimelinePoint& kept = buckets.back().highest;
               std::pair(point.live, point.outside_pools) >
               std::pair(kept.live, kept.outside_pools)) {
      buckets.back() = bucket;
    }
  }
}

std::vector<Marker> MarkersOf(const Diagnosis& diagnosis, const DeviceSummary& device) {
  std::vector<Marker> markers;
  if (device.peaks.live.bytes != 0)
    markers.push_back({Marker::kPeak, device.peaks.live.at, "Peak"});
  if (!diagnosis.failure || diagnosis.failure->device != device.ordinal) return markers;
  if (const auto& fragmentation = diagnosis.fragmentation) {
    markers.push_back(
        {Marker::kFragmentationPoint,
         fragmentation->blockers.front().blocks.front().allocated.value_or(EventTime()),
         "Fragmentation point"});
    if (fragmentation->last_fit)
      markers.push_back({Marker::kLastFit, *fragmentation->last_fit, "Request still fit"});
  }
  markers.push_back(
      {Marker::kFailure, diagnosis.failure->at.value_or(EventTime()), "Out of memory"});
  return markers;
}

uint64_t CountKeptEvents(const TraceReader& trace) {
  uint64_t events = 0;
  for (const TraceReader::Part& part : trace.runs() | std::views::join)
    events += part.is_checkpoint() ? 0 : part.event_count;
  return events;
}

// Of a job that names phases without end, each bucket shows one at most.
void AddMark(const Event& mark, const Catalog& catalog, uint64_t width,
             std::vector<Marker>& marks) {
  if (mark.size == 0 || (!marks.empty() && mark.index - marks.back().at.event < width)) return;
  marks.push_back({Marker::kPhase, EventTime::Of(mark), std::string(catalog.label(mark.size))});
}

void AddEnd(EventTime end, std::vector<Marker>& markers) {
  if (std::ranges::none_of(markers,
                           [end](const Marker& each) { return each.at.event == end.event; }))
    markers.push_back({Marker::kEnd, end, "End"});
}

void AddSteps(const std::vector<Step>& steps, size_t most, std::vector<Marker>& markers) {
  for (size_t i = 0; i < steps.size(); i += steps.size() / most + 1) {
    markers.push_back({Marker::kStep, steps[i].start, absl::StrCat("step ", steps[i].number)});
  }
}

}  // namespace

std::vector<Timeline> FollowDevices(TraceReader& trace, const Diagnosis& diagnosis,
                                    std::span<const DeviceSummary> devices, size_t buckets,
                                    StageClassifier& stages) {
  const uint64_t events = CountKeptEvents(trace);
  const uint64_t width = events / buckets + 1;
  const bool shows_phases =
      width == 1 ||
      width * kBucketsPerStepForPhases * diagnosis.trends.step_count.value_or(0) <= events;
  // A snapshot's starting state is one point, or it would look like growth.
  const uint64_t start = SaturatingSub(EndOfStartingState(trace), 1);
  std::vector<Timeline> timelines;
  std::vector<DeviceFollower> followers(devices.begin(), devices.end());
  std::array<DeviceFollower*, kMaxDevices> follower_of{};
  std::set<uint64_t> stops = {UINT64_MAX};
  for (size_t i = 0; i < devices.size(); ++i) {
    follower_of[devices[i].ordinal] = &followers[i];
    timelines.push_back({width, {}, MarkersOf(diagnosis, devices[i])});
    timelines[i].buckets.reserve(events / width + 1 + timelines[i].markers.size());
    for (Marker& marker : timelines[i].markers) {
      marker.at.event = std::max(marker.at.event, start);
      stops.insert(marker.at.event);
    }
  }

  DeviceUsageTracker samples(trace.catalog());
  std::vector<Marker> marks;
  EventTime now;
  const auto observe = [&](const Event& event, const Ledger& ledger) {
    now = EventTime::Of(event);
    samples.Observe(event, ledger);
    if (DeviceFollower* follower = follower_of[event.device])
      follower->Observe(event, ledger.stats(event.device), samples);
    if (event.kind == proto::MARK) AddMark(event, trace.catalog(), width, marks);
  };
  const auto close_buckets = [&](const Ledger& ledger) {
    for (size_t i = 0; i < devices.size(); ++i) {
      Bucket& bucket = timelines[i].buckets.emplace_back(followers[i].Close(now, ledger));
      if (shows_phases) bucket.phase = stages.Of(followers[i].doing());
    }
  };
  for (size_t run = 0; run < trace.runs().size(); ++run) {
    for (size_t i = 0; i < devices.size(); ++i) {
      AddDropped(trace, now.event, trace.BeginOf(run), buckets, followers[i], timelines[i].buckets);
    }
    LedgerCursor cursor(trace, start, run);
    while (const Event* first = cursor.Peek()) {
      const uint64_t last = std::min(first->index + width - 1, *stops.lower_bound(first->index));
      for (const Event* event = first; event != nullptr && event->index <= last;
           event = cursor.Peek()) {
        observe(*cursor.Next(), cursor.ledger());
      }
      close_buckets(cursor.ledger());
    }
  }
  for (Timeline& timeline : timelines) {
    AddEnd(now, timeline.markers);
    timeline.markers.insert(timeline.markers.end(), marks.begin(), marks.end());
    AddSteps(diagnosis.trends.steps, buckets / 4 + 1, timeline.markers);
  }
  return timelines;
}

}  // namespace vramtrace
