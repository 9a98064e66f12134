#include "tools/report/device_report.h"

#include <algorithm>
#include <map>
#include <memory>
#include <span>
#include <utility>

#include "tools/analysis/ledger_cursor.h"

namespace vramtrace {
namespace {

constexpr size_t kMostBuckets = 8192;
constexpr size_t kFewestBuckets = 48;
constexpr size_t kMostPictures = 200;
constexpr Camera::Limits kThinnestPicture = {.pieces = 40, .holdings = 12};

// Pictures between the markers may cost about half of what reading the events did. The least gives
// a short trace enough of them, and the most bounds their size.
constexpr uint64_t kEventsPerEffort = 16;
constexpr uint64_t kLeastEffort = 300'000;
constexpr uint64_t kMostEffort = 2'400'000;
// Reaching a moment costs up to a checkpoint's worth of events, so a long trace pays for each.
constexpr uint64_t kEventsPerPicture = 150'000;
constexpr uint64_t kShortTrace = 1'000'000;
constexpr size_t kFewestPictures = 24;

// By event number. A marker from before the trace's first event has no reading.
std::map<uint64_t, const Reading*> MarkedReadings(const Timeline& timeline) {
  std::map<uint64_t, const Reading*> readings;
  for (const Marker& marker : timeline.markers) {
    if (marker.kind == Marker::kStep || marker.kind == Marker::kPhase) continue;
    const auto bucket =
        std::ranges::lower_bound(timeline.buckets, marker.at.event, {},
                                 [](const Bucket& each) { return each.last.at.event; });
    if (bucket != timeline.buckets.end() && bucket->last.at.event == marker.at.event)
      readings[marker.at.event] = &bucket->last;
  }
  return readings;
}

const Reading& HighestOf(std::span<const Bucket> buckets, bool has_pool) {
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
    if (!replay_ || CheckpointAtOrBefore(trace_, number) >= next_)
      replay_ = std::make_unique<Replay>(trace_, number, run);
    const Event* event = replay_->Next();
    while (event != nullptr && event->index < number) event = replay_->Next();
    next_ = number + 1;
    return event;
  }

  const Ledger& ledger() const { return replay_->ledger(); }

 private:
  TraceReader& trace_;
  std::unique_ptr<Replay> replay_;
  uint64_t next_ = 0;
};

void TakePictures(TraceReader& trace, Camera& camera, size_t thinning, Album& album) {
  Cursor cursor(trace);
  const auto take = [&](const Reading& reading) {
    if (!album.pictures.empty() && album.pictures.back().ledger.at.event == reading.at.event)
      return;
    const Event* event = cursor.Reach(reading.at.event);
    if (event == nullptr) return;
    album.pictures.push_back(camera.Take(cursor.ledger(), album.device, event->stack));
    album.pictures.back().ledger = reading;
  };
  std::map<uint64_t, const Reading*> marked = MarkedReadings(album.timeline);
  const auto take_marked_up_to = [&](uint64_t event) {
    for (; !marked.empty() && marked.begin()->first <= event; marked.erase(marked.begin()))
      take(*marked.begin()->second);
  };

  const uint64_t events = trace.end_event() - trace.begin_event();
  const size_t most = (events < kShortTrace ? kMostPictures
                                            : std::clamp<size_t>(events / kEventsPerPicture,
                                                                 kFewestPictures, kMostPictures)) /
                      thinning;
  const uint64_t budget =
      std::clamp(events / kEventsPerEffort, kLeastEffort, kMostEffort) / thinning + 1;
  const size_t buckets = album.timeline.buckets.size();
  std::span<const Bucket> rest = album.timeline.buckets;
  // One picture for each stretch. The more the last one cost, the longer the next stretch is.
  for (uint64_t cost = 0; most != 0 && !rest.empty() && cost < budget;) {
    const size_t length =
        std::min(rest.size(), std::max((buckets + most - 1) / most, buckets * cost / budget));
    const Reading& highest = HighestOf(rest.first(length), album.device.has_pool);
    rest = rest.subspan(length);
    take_marked_up_to(Excess(highest.at.event, 1));
    const uint64_t before = camera.effort();
    take(highest);
    cost = camera.effort() - before;
  }
  take_marked_up_to(UINT64_MAX);
}

// At the failure, the verdict's own figures rule.
void AdoptEvidence(const Failure& failure, Album& album) {
  if (album.device.ordinal != failure.device) return;
  for (Picture& picture : album.pictures) {
    if (picture.ledger.at.event != failure.at.event) continue;
    picture.ledger.unattributed = failure.evidence.unattributed();
    picture.ledger.other_processes = failure.evidence.occupancy.others;
    picture.ledger.free = failure.evidence.free;
  }
}

absl::flat_hash_set<uint64_t> PinsOf(const Diagnosis& diagnosis) {
  absl::flat_hash_set<uint64_t> pins;
  if (!diagnosis.fragmentation) return pins;
  for (const PinGroup& group : diagnosis.fragmentation->pins) {
    for (const Block& block : group.blocks) pins.insert(block.allocated.event);
  }
  return pins;
}

}  // namespace

std::vector<Album> MakeAlbums(TraceReader& trace, const Diagnosis& diagnosis, size_t thinning,
                              SiteTable& table) {
  std::vector<DeviceSummary> devices = diagnosis.devices;
  std::erase_if(devices, [&diagnosis](const DeviceSummary& device) {
    return device.peaks.reserved.bytes == 0 && device.peaks.live.bytes == 0 &&
           !(diagnosis.peak && diagnosis.peak->ordinal == device.ordinal);
  });
  if (devices.empty()) return {};
  thinning *= devices.size();

  Phases phases(trace.catalog());
  std::vector<Timeline> timelines = FollowDevices(
      trace, diagnosis, devices, std::max(kMostBuckets / thinning, kFewestBuckets), phases);
  // Fewer pictures make most of the saving, so each is thinned less.
  const size_t cut = thinning / 8 + 1;
  Camera camera(trace.catalog(), PinsOf(diagnosis),
                {std::max(kFullPicture.pieces / cut, kThinnestPicture.pieces),
                 std::max(kFullPicture.holdings / cut, kThinnestPicture.holdings)},
                phases, table);
  std::vector<Album> albums;
  for (size_t i = 0; i < devices.size(); ++i) {
    albums.push_back({std::move(devices[i]), std::move(timelines[i]), {}});
    TakePictures(trace, camera, thinning, albums.back());
    if (diagnosis.failure) AdoptEvidence(*diagnosis.failure, albums.back());
  }
  return albums;
}

void RenumberSites(Album& album, const std::vector<SiteId>& numbers) {
  for (Picture& picture : album.pictures) {
    for (Segment& segment : picture.segments) {
      for (Piece& piece : segment.pieces) piece.site = numbers[piece.site];
    }
    for (Holdings* holdings :
         {&picture.by_stack, &picture.by_line, &picture.by_category, &picture.by_library}) {
      for (Holding& holding : holdings->largest) holding.site = numbers[holding.site];
    }
  }
}

}  // namespace vramtrace
