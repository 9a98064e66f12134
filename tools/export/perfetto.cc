// Perfetto's native format, as track events. Field numbers are those of perfetto_trace.proto.
#include "tools/export/perfetto.h"

#include <array>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tools/analysis/device_usage.h"
#include "tools/analysis/ledger_cursor.h"
#include "tools/export/buffer.h"
#include "tools/render/format.h"
#include "tools/render/locations.h"
#include "tools/render/verdict_text.h"

namespace vramtrace::exports {
namespace {

using absl::StrCat;
using protozero::pbf_writer;

constexpr int kTracePacket = 1;
enum PacketField : uint8_t {
  kTimestamp = 8,
  kSequence = 10,
  kTrackEvent = 11,
  kTrackDescriptor = 60
};
enum TrackField : uint8_t { kUuid = 1, kTrackName = 2, kParent = 5, kCounter = 8 };
enum CounterField : uint8_t { kUnit = 3, kAxisShareKey = 7 };
enum EventField : uint8_t {
  kAnnotation = 4,
  kType = 9,
  kTrack = 11,
  kEventName = 23,
  kCounterValue = 30
};
enum AnnotationField : uint8_t { kStringValue = 6, kAnnotationName = 10 };
enum EventType : uint8_t { kSliceBegin = 1, kSliceEnd = 2, kInstant = 3, kCounterSample = 4 };
constexpr int kUnitBytes = 3;

constexpr uint64_t kRootTrack = 1;

// Of a device.
enum Series : uint8_t { kLive, kReserved, kDriver, kOthers, kFree, kSeriesCount };
constexpr std::array<const char*, kSeriesCount> kSeriesNames = {
    "live", "reserved", "from the driver", "other processes", "free"};

// A track with an `axis` is a counter of bytes, drawn to the scale of the others that have it.
std::string TrackPacket(uint64_t uuid, uint64_t parent, const std::string& name,
                        const std::string& axis = "") {
  std::string bytes;
  {
    pbf_writer trace(bytes);
    pbf_writer packet(trace, kTracePacket);
    pbf_writer track(packet, kTrackDescriptor);
    track.add_uint64(kUuid, uuid);
    if (parent != 0) track.add_uint64(kParent, parent);
    track.add_string(kTrackName, Printable(name));
    if (!axis.empty()) {
      pbf_writer counter(track, kCounter);
      counter.add_enum(kUnit, kUnitBytes);
      counter.add_string(kAxisShareKey, axis);
    }
  }
  return bytes;
}

class Tracks {
 public:
  Tracks(const Diagnosis& diagnosis, uint32_t number, const ByteSink& sink)
      : out_(sink),
        sequence_(number + 1),
        start_us_(diagnosis.process.start_unix_us()),
        process_(kRootTrack + 1 + number * kTracksOfProcess),
        last_track_(process_) {
    if (number == 0) out_.Append(PerfettoOpening());
    const proto::Process& process = diagnosis.process;
    out_.Append(TrackPacket(
        process_, kRootTrack,
        StrCat(diagnosis.rank ? StrCat("rank ", *diagnosis.rank, ": ") : "", process.program(),
               process.pid() != 0 ? StrCat(" (pid ", process.pid(), " on ", process.host(), ")")
                                  : "")));
  }

  uint64_t Add(const std::string& name, const std::string& axis = "") {
    out_.Append(TrackPacket(++last_track_, process_, name, axis));
    return last_track_;
  }

  // A series starts when it first has something to show.
  void Set(Series series, const Event& event, uint64_t bytes) {
    Counter& counter = counters_[event.device][series];
    if (bytes == counter.bytes) return;
    if (counter.track == 0) [[unlikely]] {
      const std::string device = StrCat("GPU ", event.device);
      counter.track = Add(StrCat(device, " ", kSeriesNames[series]), device);
    }
    counter.bytes = bytes;
    Sample(counter, event.time_us);
  }

  void Mark(uint64_t track, EventType type, int64_t time_us, const std::string& name = "",
            const std::string& line = "") {
    std::string bytes;
    {
      pbf_writer trace(bytes);
      pbf_writer packet(trace, kTracePacket);
      packet.add_uint64(kTimestamp, Nanoseconds(time_us));
      packet.add_uint32(kSequence, sequence_);
      pbf_writer event(packet, kTrackEvent);
      event.add_enum(kType, type);
      event.add_uint64(kTrack, track);
      if (!name.empty()) event.add_string(kEventName, Printable(name));
      if (!line.empty()) {
        pbf_writer annotation(event, kAnnotation);
        annotation.add_string(kAnnotationName, "line");
        annotation.add_string(kStringValue, Printable(line));
      }
    }
    out_.Append(bytes);
  }

  // An empty name only ends the current one.
  void SetPhase(int64_t time_us, const std::string& name) {
    if (std::exchange(is_in_phase_, !name.empty())) Mark(phases_, kSliceEnd, time_us);
    if (name.empty()) return;
    if (phases_ == 0) phases_ = Add("phases");
    Mark(phases_, kSliceBegin, time_us, name);
  }

  void Flush() { out_.Flush(); }

 private:
  static constexpr uint64_t kTracksOfProcess = uint64_t{kMaxDevices} * (kSeriesCount + 1);

  struct Counter {
    uint64_t track = 0;
    uint64_t bytes = 0;
  };

  uint64_t Nanoseconds(int64_t time_us) const { return (start_us_ + time_us) * 1000; }

  // There is one for nearly every event, so it is laid out by hand: a nested writer would move each
  // message to make room for its length. Both lengths here take one byte.
  void Sample(const Counter& counter, int64_t time_us) {
    constexpr size_t kMostBytes = 64;
    char* at = out_.Room(kMostBytes);
    const auto add = [&at](int field, uint64_t value,
                           protozero::pbf_wire_type type = protozero::pbf_wire_type::varint) {
      at += protozero::add_varint_to_buffer(at, protozero::tag_and_type(field, type));
      at += protozero::add_varint_to_buffer(at, value);
    };
    const auto open = [&](int field) {
      add(field, 0, protozero::pbf_wire_type::length_delimited);
      return at;
    };
    char* packet = open(kTracePacket);
    add(kTimestamp, Nanoseconds(time_us));
    add(kSequence, sequence_);
    char* event = open(kTrackEvent);
    add(kType, kCounterSample);
    add(kTrack, counter.track);
    add(kCounterValue, counter.bytes);
    for (char* message : {packet, event}) message[-1] = static_cast<char>(at - message);
    out_.Commit(at);
  }

  Buffer out_;
  uint32_t sequence_;
  uint64_t start_us_;
  uint64_t process_;
  uint64_t last_track_;
  uint64_t phases_ = 0;
  bool is_in_phase_ = false;
  std::array<std::array<Counter, kSeriesCount>, kMaxDevices> counters_;
};

void AddCounters(LedgerCursor& cursor, const Catalog& catalog, Tracks& tracks) {
  DeviceUsageTracker samples(catalog);
  while (const Event* event = cursor.Next()) {
    const MemoryStats& stats = cursor.ledger().stats(event->device);
    tracks.Set(kLive, *event, stats.live);
    tracks.Set(kReserved, *event, stats.reserved);
    tracks.Set(kDriver, *event, stats.driver);
    samples.Observe(*event, cursor.ledger());
    if (event->kind == proto::MARK)
      tracks.SetPhase(event->time_us, std::string(catalog.label(event->size)));
    if (event->kind != proto::DEVICE_FREE) continue;
    if (const auto& sample = samples.latest(event->device)) {
      tracks.Set(kOthers, *event, sample->others);
      tracks.Set(kFree, *event, sample->free);
    }
  }
}

void AddSteps(const Diagnosis& diagnosis, int64_t end_us, Tracks& tracks) {
  const std::vector<Step>& steps = diagnosis.trends.steps;
  if (steps.empty()) return;
  const uint64_t track = tracks.Add("steps");
  for (size_t i = 0; i < steps.size(); ++i) {
    const bool is_last = i + 1 == steps.size();
    const uint64_t first = steps[i].number;
    const uint64_t last =
        (is_last ? diagnosis.trends.step_count.value_or(0) : steps[i + 1].number) - 1;
    tracks.Mark(track, kSliceBegin, steps[i].start.time_us,
                first == last ? StrCat("step ", first) : StrCat("steps ", first, " to ", last));
    tracks.Mark(track, kSliceEnd, is_last ? end_us : steps[i + 1].start.time_us);
  }
}

void AddFindings(const Diagnosis& diagnosis, Tracks& tracks) {
  const uint64_t track = tracks.Add("findings");
  for (const DeviceSummary& device : diagnosis.devices) {
    const Maximum& peak = device.peaks.live;
    if (peak.bytes == 0) continue;
    tracks.Mark(track, kInstant, peak.at.time_us,
                StrCat("Peak on GPU ", device.ordinal, ": ", FormatBytes(peak.bytes)));
  }
  if (const auto& fragmentation = diagnosis.fragmentation) {
    const BlockingGroup& blockers = fragmentation->blockers.front();
    tracks.Mark(track, kInstant, blockers.blocks.front().allocated.value_or(EventTime()).time_us,
                "Fragmentation point", FormatLocation(blockers.site));
  }
  if (const auto& failure = diagnosis.failure) {
    tracks.Mark(track, kInstant, failure->at.value_or(EventTime()).time_us,
                Headline(diagnosis, *failure).text(), FormatLocation(failure->site));
  }
}

}  // namespace

std::string_view PerfettoOpening() {
  static const std::string kPacket = TrackPacket(kRootTrack, 0, "GPU memory (vramtrace)");
  return kPacket;
}

void WritePerfetto(TraceReader& trace, const Diagnosis& diagnosis, uint32_t number,
                   const ByteSink& sink) {
  Tracks tracks(diagnosis, number, sink);
  AddFindings(diagnosis, tracks);
  for (size_t run = 0; run < trace.runs().size(); ++run) {
    LedgerCursor cursor(trace, 0, run);
    AddCounters(cursor, trace.catalog(), tracks);
  }
  tracks.SetPhase(diagnosis.last_event.time_us, "");
  AddSteps(diagnosis, diagnosis.last_event.time_us, tracks);
  tracks.Flush();
}

}  // namespace vramtrace::exports
