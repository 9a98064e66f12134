#include "tools/report/report_data.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tools/render/format.h"
#include "tools/render/holder_text.h"
#include "tools/render/json_parts.h"
#include "tools/render/locations.h"
#include "tools/render/verdict_text.h"

namespace vramtrace {
namespace {

using absl::StrCat;

constexpr size_t kSnapshotsPerPart = 4;

constexpr std::array kMarkerNames = {"step",     "phase",   "peak", "fragmentation_point",
                                     "last_fit", "failure", "end"};
constexpr std::array kLayers = {
    "live_bytes",         "rounding_bytes",        "cached_bytes", "outside_pools_bytes",
    "unattributed_bytes", "other_processes_bytes", "free_bytes"};

// An ordered object that outgrows its room copies all its values, however large.
Json Object() {
  constexpr size_t kMostMembers = 14;
  Json object = Json::object();
  object.get_ref<Json::object_t&>().reserve(kMostMembers);
  return object;
}

// Takes rows, and gives an object of columns.
class Table {
 public:
  explicit Table(std::vector<const char*> names)
      : names_(std::move(names)), columns_(names_.size()) {}

  template <typename... Cells>
  void Add(const Cells&... cells) {
    auto column = columns_.begin();
    ((column++)->emplace_back(cells), ...);
  }

  Json Finish() {
    Json table = Object();
    for (size_t i = 0; i < names_.size(); ++i) table[names_[i]] = std::move(columns_[i]);
    return table;
  }

 private:
  std::vector<const char*> names_;
  std::vector<Json::array_t> columns_;
};

std::string Compact(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

const char* WordsFor(TrainingStage phase) {
  switch (phase) {
    case TrainingStage::kForward:
      return "forward";
    case TrainingStage::kBackward:
      return "backward";
    case TrainingStage::kOptimizer:
    case TrainingStage::kMakingState:
      return "optimizer";
    case TrainingStage::kMakingParameters:
    case TrainingStage::kMakingBuckets:
    case TrainingStage::kLoadingCheckpoint:
      return "set-up";
    case TrainingStage::kOther:
      break;
  }
  return "";
}

// Each cell is a difference from the one above it, and most of those are zero.
Json PointsJson(const std::vector<Bucket>& buckets) {
  Table table(
      {"event", "time_us", kLayers[0], kLayers[1], kLayers[2], kLayers[3], kLayers[4], kLayers[5]});
  const auto change = [](uint64_t to, uint64_t from) { return static_cast<int64_t>(to - from); };
  const TimelinePoint origin;
  const TimelinePoint* last = &origin;
  for (const Bucket& bucket : buckets) {
    std::array kept = {&bucket.lowest, &bucket.highest, &bucket.most_reserved, &bucket.fullest,
                       &bucket.last};
    std::ranges::sort(kept, {}, [](const TimelinePoint* point) { return point->at.event; });
    for (const TimelinePoint* next : kept) {
      if (last != &origin && next->at.event == last->at.event) continue;
      table.Add(change(next->at.event, last->at.event), change(next->at.time_us, last->at.time_us),
                change(next->live, last->live), change(next->rounding, last->rounding),
                change(next->cached, last->cached),
                change(next->outside_pools, last->outside_pools),
                change(next->unattributed.value_or(0), last->unattributed.value_or(0)),
                change(next->other_processes.value_or(0), last->other_processes.value_or(0)));
      last = next;
    }
  }
  return table.Finish();
}

Json TimelineJson(const Timeline& timeline) {
  Table phases({"event", "time_us", "name"});
  std::string_view current;
  for (const Bucket& bucket : timeline.buckets) {
    if (const char* name = WordsFor(bucket.phase); std::exchange(current, name) != name)
      phases.Add(bucket.last.at.event, bucket.last.at.time_us, name);
  }
  Table markers({"kind", "event", "time_us", "label"});
  for (const Marker& marker : timeline.markers) {
    markers.Add(kMarkerNames.at(marker.kind), marker.at.event, marker.at.time_us,
                Printable(marker.label));
  }
  Json json = Object();
  json["readings"] = PointsJson(timeline.buckets);
  json["phases"] = phases.Finish();
  json["markers"] = markers.Finish();
  return json;
}

Json GroupsJson(const GroupTotals& groups) {
  Table table({"bytes", "blocks", "category", "name", "site"});
  for (const GroupTotal& each : groups.largest)
    table.Add(each.bytes, each.blocks, each.category, Printable(each.name), each.site);
  if (groups.rest.blocks != 0)
    table.Add(groups.rest.bytes, groups.rest.blocks, Category::kUnknown, "", 0);
  return table.Finish();
}

Json LayersJson(const std::array<std::optional<uint64_t>, kLayers.size()>& bytes) {
  Json json;
  for (size_t i = 0; i < kLayers.size(); ++i) json[kLayers[i]] = OrNull(bytes[i]);
  return json;
}

Json SnapshotJson(const MemorySnapshot& snapshot) {
  Table segments({"address", "bytes", "count", "pieces"});
  Table pieces({"kind", "span", "unused", "blocks", "site", "category", "event", "time_us"});
  for (const Segment& segment : snapshot.segments) {
    segments.Add(segment.address, segment.size, segment.count, segment.pieces.size());
    for (const Piece& piece : segment.pieces) {
      pieces.Add(piece.kind, piece.span, piece.kind == Piece::kHole ? 0 : piece.span - piece.live,
                 piece.blocks, piece.site, piece.category, piece.allocated.event,
                 piece.allocated.time_us);
    }
  }
  const TimelinePoint& ledger = snapshot.ledger;
  Json json = With(Object(), TimeJson(ledger.at));
  json["ledger"] = LayersJson({ledger.live, ledger.rounding, ledger.cached, ledger.outside_pools,
                               ledger.unattributed, ledger.other_processes, ledger.free});
  json["shows_holes"] = snapshot.shows_holes;
  json["segments"] = segments.Finish();
  json["pieces"] = pieces.Finish();
  json["by_stack"] = GroupsJson(snapshot.by_stack);
  json["by_line"] = GroupsJson(snapshot.by_line);
  json["by_category"] = GroupsJson(snapshot.by_category);
  json["by_module"] = GroupsJson(snapshot.by_module);
  json["by_library"] = GroupsJson(snapshot.by_library);
  return json;
}

void NoteMergedBlocks(std::span<const MemorySnapshot> snapshots, std::vector<std::string>& notes) {
  uint64_t merged = 0;
  uint64_t unlisted = 0;
  for (const MemorySnapshot& snapshot : snapshots) {
    uint64_t blocks = 0;
    for (const Segment& segment : snapshot.segments) {
      for (const Piece& piece : segment.pieces)
        blocks += piece.kind == Piece::kMerged ? piece.blocks : 0;
    }
    merged = std::max(merged, blocks);
    unlisted = std::max(unlisted, snapshot.by_stack.rest.bytes);
  }
  if (merged != 0) {
    notes.push_back(StrCat("In an address map, up to ", Counted(merged, "small block"),
                           " are merged with their neighbours."));
  }
  if (unlisted != 0) {
    notes.push_back(StrCat("The smallest stacks and lines, with up to ", FormatBytes(unlisted),
                           " in all, are merged into one row."));
  }
}

std::vector<std::string> MergingNotes(const Diagnosis& process, const DeviceReport& report,
                                      bool is_thinned) {
  std::vector<std::string> notes;
  const Timeline& timeline = report.timeline;
  if (timeline.events_per_bucket > 1) {
    notes.push_back(StrCat("The timeline merges ", Counted(process.events, "event"), " into ",
                           Counted(timeline.buckets.size(), "bucket"), " of up to ",
                           timeline.events_per_bucket,
                           ". Each keeps its highest and lowest points, so no spike is lower than "
                           "it was."));
  }
  if (report.snapshots.size() < process.events) {
    notes.push_back(StrCat("Blocks are shown at ", Counted(report.snapshots.size(), "moment"),
                           ": the marked ones, and the highest points between them."));
  }
  NoteMergedBlocks(report.snapshots, notes);
  if (is_thinned) {
    notes.push_back(
        StrCat("This process shares the page with others. For all its detail, run "
               "`vramtrace report ",
               Printable(process.path), "`."));
  }
  return notes;
}

Json RequestJson(const Failure& failure, SiteId site) {
  return {
      {"bytes", OrNull(failure.requested)},
      {"largest_hole_bytes", failure.pool || !failure.at ? OrNull(failure.largest_hole) : Json()},
      {"site", site}};
}

Json AnswerJson(AnswerText text) {
  for (Lines* lines : {&text.verdict, &text.details})
    std::erase_if(*lines, [](const Line& line) { return line.role == Role::kJsonHint; });
  const auto line = [](const Line& each) {
    return Json{{"text", Printable(each.text())},
                {"is_fix", each.role == Role::kFix},
                {"is_indented", each.indent != 0}};
  };
  return {{"verdict", ArrayOf(text.verdict, line)},
          {"details", ArrayOf(text.details, line)},
          {"text", JoinLines(text.Whole())}};
}

// What each run of --vary needed. The range, else the first list, goes along the chart.
Json SweepJson(const FitAnswer& answer) {
  const std::vector<FitResult>& runs = answer.runs.empty() ? answer.ranking : answer.runs;
  if (runs.empty() || runs.front().values.empty()) return nullptr;
  const std::string along =
      answer.range_name.empty() ? runs.front().values.front().first : answer.range_name;
  Table table({"value", "series", "needs_bytes", "may_need_more", "fits"});
  for (const FitResult& run : runs) {
    if (!run.needs) continue;
    std::string value;
    std::string series;
    for (const auto& [name, each] : run.values) {
      name == along ? void(value = each)
                    : absl::StrAppend(&series, series.empty() ? "" : ", ", name, "=", each);
    }
    table.Add(Printable(value), Printable(series), run.needs.value_or(0), run.may_need_more,
              run.verdict == Verdict::kFits);
  }
  return {{"name", Printable(along)},
          {"total_bytes", answer.lead.card.total_bytes},
          {"runs", table.Finish()}};
}

Json HoldersJson(const std::vector<HeldGroup>& groups) {
  Table table({"bytes", "blocks", "name", "what"});
  for (const HeldGroup& group : groups) {
    table.Add(group.bytes, group.blocks,
              Printable(FormatHolders(group.holders, group.has_more_holders, 3)),
              Printable(WhatIsHeld(group)));
  }
  return table.Finish();
}

// A log has one moment, its failure, with the figures that it states.
void AddLoggedFailure(const View& view, const Failure& failure, Json& json) {
  json["request"] = RequestJson(failure, view.request);
  Json shown = With(view.dump != nullptr ? SnapshotJson(*view.dump) : Json::object(),
                    TimeJson(std::nullopt));
  const DeviceLedger& ledger = failure.ledger;
  shown["ledger"] = LayersJson({ledger.live, std::nullopt, ledger.cached, std::nullopt,
                                ledger.unattributed, ledger.other_processes, ledger.free});
  json["snapshots"].push_back(std::move(shown));
  std::vector<std::string> notes;
  if (view.dump != nullptr) NoteMergedBlocks({view.dump, 1}, notes);
  json["merged"] = notes;
}

Json SitesJson(const SiteTable& table) {
  Table places({"line", "function", "source", "is_users", "is_plumbing"});
  for (const ResolvedFrame& place : table.places()) {
    const proto::Frame& frame = place.frame;
    if (!frame.operation().empty()) {
      places.Add("", Printable(frame.operation()), Printable(frame.shape()), false, false);
      continue;
    }
    const bool is_native = frame.native_offset() != 0;
    const CodeKind kind = is_native ? CodeKind::kFramework : KindOfCode(frame);
    places.Add(Printable(FormatLine(place)),
               Printable(is_native ? place.symbol.function() : frame.function()),
               Printable(frame.source()), kind == CodeKind::kUser,
               kind != CodeKind::kUser && kind != CodeKind::kPackage);
  }
  Table calls({"place", "caller"});
  for (const SiteTable::Call& call : table.calls()) calls.Add(call.place, call.caller);
  Table sites({"where", "inner", "call", "forward"});
  for (const auto& [site, innermost, forward] : table.entries()) {
    sites.Add(
        site.user || !site.operation || site.has_stand_in() ? Printable(FormatLocation(site)) : "",
        Printable(FormatInnerLocation(site)), innermost, forward);
  }
  Json json = Object();
  json["places"] = places.Finish();
  json["calls"] = calls.Finish();
  json["sites"] = sites.Finish();
  return json;
}

}  // namespace

std::string RenderJobData(const AnswerText& text, std::span<const View> views,
                          const SiteTable& table, const FitAnswer* fit) {
  Table list({"program", "host", "pid", "rank", "causes", "failed", "device", "device_name",
              "total_bytes", "peak_live_bytes", "peak_reserved_bytes"});
  for (const View& view : views) {
    const Diagnosis* process = view.process;
    const bool is_used = view.report != nullptr;
    const DeviceSummary device = is_used ? view.report->device : DeviceSummary();
    const std::optional<Failure>& failure = process->failure;
    const auto if_used = [is_used](uint64_t number) { return is_used ? Json(number) : Json(); };
    list.Add(Printable(process->process.program()), Printable(process->process.host()),
             UnlessZero(process->process.pid()), OrNull(process->rank), CauseNames(*process),
             failure && (!is_used || failure->device == device.ordinal), if_used(device.ordinal),
             Printable(device.name), OrNull(device.total_bytes), if_used(device.peaks.live.bytes),
             if_used(device.peaks.reserved.bytes));
  }
  Json json = SitesJson(table);
  json["answer"] = AnswerJson(text);
  if (fit != nullptr) json["sweep"] = SweepJson(*fit);
  json["views"] = list.Finish();
  for (size_t i = 0; i < CategoryTotals::kSize; ++i)
    json["categories"].push_back(WordsFor(static_cast<Category>(i)));
  return Compact(json);
}

size_t CountParts(const View& view) {
  const size_t snapshots = view.report != nullptr ? view.report->snapshots.size() : 0;
  return 1 + (snapshots + kSnapshotsPerPart - 1) / kSnapshotsPerPart;
}

std::string RenderViewData(const View& view, size_t part) {
  if (part > 0) {
    return Compact(ArrayOf(view.report->snapshots |
                               std::views::drop((part - 1) * kSnapshotsPerPart) |
                               std::views::take(kSnapshotsPerPart),
                           SnapshotJson));
  }
  const Diagnosis& process = *view.process;
  const DeviceReport* report = view.report;
  Json json = Object();
  json["answer"] = AnswerJson(RenderText(std::span(&process, 1)));
  json["snapshots"] = json["merged"] = Json::array();
  json["is_fragmented"] = process.Blames(CauseKind::kFragmentation);
  json["has_pool"] = report == nullptr || report->device.has_pool;
  if (process.log && process.failure) AddLoggedFailure(view, *process.failure, json);
  if (report == nullptr || report->timeline.buckets.empty()) return Compact(json);

  json["timeline"] = TimelineJson(report->timeline);
  json["merged"] = MergingNotes(process, *report, view.is_thinned);
  if (const auto& failure = process.failure; failure && failure->device == report->device.ordinal) {
    json["request"] = RequestJson(*failure, view.request);
    // A leak's need has no end.
    if (process.needs && process.causes.front().kind != CauseKind::kLeak)
      json["needs_bytes"] = OrNull(process.needs->likely);
  }
  if (process.main_device && process.main_device->ordinal == report->device.ordinal)
    json["holders"] = HoldersJson(process.held_by);
  return Compact(json);
}

}  // namespace vramtrace
