#include "tools/render/json.h"

#include <functional>
#include <nlohmann/json.hpp>

#include "tools/render/words.h"

namespace vramtrace {
namespace {

using Json = nlohmann::ordered_json;

template <typename Value, typename Convert = std::identity>
Json OrNull(const std::optional<Value>& value, Convert convert = {}) {
  return value ? Json(convert(*value)) : Json();
}

template <typename Range, typename Convert>
Json ArrayOf(const Range& range, Convert convert) {
  Json array = Json::array();
  for (const auto& element : range) array.push_back(convert(element));
  return array;
}

Json With(Json object, const Json& more) {
  object.update(more);
  return object;
}

Json FrameJson(const proto::Frame& frame) {
  const auto unless_empty = [](const std::string& text) {
    return text.empty() ? Json() : Json(text);
  };
  Json json = {{"file", frame.file()},
               {"line", frame.line() == 0 ? Json() : Json(frame.line())},
               {"function", unless_empty(frame.function())},
               {"source", unless_empty(frame.source())}};
  if (frame.native_offset() != 0) json["native_offset"] = frame.native_offset();
  return json;
}

Json SiteJson(const Site& site) {
  const auto frame = [](const Place& place) { return FrameJson(place.frame); };
  return {{"user_frame", OrNull(site.user, frame)},
          {"package_frame", OrNull(site.package, frame)},
          {"stack", ArrayOf(site.stack, FrameJson)}};
}

Json MomentJson(const Moment& moment) {
  return {{"event", moment.event}, {"time_us", moment.time_us}};
}

Json FiguresJson(const Figures& figures) {
  return {{"live_bytes", figures.live},
          {"rounding_bytes", figures.rounding},
          {"cached_bytes", figures.cached()},
          {"reserved_bytes", figures.reserved},
          {"awaiting_stream_bytes", figures.awaiting_stream},
          {"allocated_bytes", figures.allocated()},
          {"outside_pools_bytes", figures.outside_pools()},
          {"driver_bytes", figures.driver},
          {"limit_bytes", OrNull(figures.limit)}};
}

Json PeakJson(const DeviceSummary& device) {
  return With({{"live_bytes", device.live.bytes},
               {"allocated_bytes", device.allocated.bytes},
               {"reserved_bytes", device.reserved.bytes},
               {"driver_bytes", device.driver.bytes},
               {"device", device.ordinal}},
              MomentJson(device.live.at));
}

Json DeviceJson(const DeviceSummary& device) {
  return {{"device", device.ordinal},
          {"name", device.name},
          {"total_bytes", OrNull(device.total_bytes)},
          {"pool_seen", device.has_pool},
          {"segments_without_driver_event_bytes", device.most_unbacked},
          {"peak", PeakJson(device)},
          {"end", FiguresJson(device.at_end)}};
}

Json FailureJson(const Failure& failure, const Diagnosis& diagnosis) {
  const Evidence& evidence = failure.evidence;
  const Json ledger = With({{"total_bytes", OrNull(evidence.total)},
                            {"free_bytes", OrNull(evidence.free)},
                            {"unattributed_bytes", OrNull(evidence.unattributed())}},
                           FiguresJson(evidence.figures));
  const Json json = {
      {"requested_bytes", evidence.request},
      {"device", failure.device},
      {"pid", diagnosis.process.pid()},
      {"rank", OrNull(diagnosis.rank)},
      {"fatal",
       failure.outcome == Outcome::kUnknown ? Json() : Json(failure.outcome == Outcome::kFatal)},
      {"outcome", NameOf(failure.outcome)},
      {"refused_by", failure.api},
      {"largest_hole_bytes", failure.largest_hole},
      {"ledger", ledger}};
  return With(With(json, MomentJson(failure.at)), SiteJson(failure.site));
}

Json BlockJson(const Block& block) {
  return With({{"address", block.address}, {"bytes", block.bytes}}, MomentJson(block.allocated));
}

Json PinsJson(const PinGroup& pins) {
  return With({{"stranded_bytes", pins.stranded_bytes},
               {"bytes", pins.bytes},
               {"blocks", ArrayOf(pins.blocks, BlockJson)}},
              SiteJson(pins.site));
}

Json FragmentationJson(const Fragmentation& fragmentation) {
  const PinGroup& worst = fragmentation.pins.front();
  return With(With(BlockJson(worst.blocks.front()), SiteJson(worst.site)),
              {{"last_fit", OrNull(fragmentation.last_fit, MomentJson)},
               {"pins", ArrayOf(fragmentation.pins, PinsJson)}});
}

Json OwnerJson(const Owner& owner) {
  return With({{"bytes", owner.bytes}, {"blocks", owner.blocks}}, SiteJson(owner.site));
}

Json CauseJson(const Cause& cause) {
  return {{"kind", NameOf(cause.kind)}, {"bytes", OrNull(cause.bytes)}};
}

Json FixJson(const Fix& fix) {
  return {{"change", fix.change}, {"verified_by_replay", fix.verified_by_replay}};
}

Json ProcessJson(const Diagnosis& diagnosis) {
  const proto::Ending ending = diagnosis.ending.value_or(proto::Ending());
  Json versions = Json::object();
  for (const proto::Component& each : diagnosis.components) versions[each.name()] = each.version();
  const FailureCounts& counts = diagnosis.failures;
  return {{"trace", diagnosis.path},
          {"program", diagnosis.process.program()},
          {"host", diagnosis.process.host()},
          {"pid", diagnosis.process.pid()},
          {"rank", OrNull(diagnosis.rank)},
          {"exit_code", ending.has_exit_code() ? Json(ending.exit_code()) : Json()},
          {"signal", ending.has_signal() ? Json(ending.signal()) : Json()},
          {"versions", versions},
          {"coverage", NameOf(diagnosis.coverage)},
          {"events", diagnosis.events},
          {"dropped_events", diagnosis.dropped_events},
          {"lost_events", diagnosis.lost_events},
          {"causes", ArrayOf(diagnosis.causes, CauseJson)},
          {"failures",
           {{"absorbed", counts.absorbed},
            {"survived", counts.survived},
            {"fatal", counts.fatal},
            {"unknown", counts.unknown}}},
          {"devices", ArrayOf(diagnosis.devices, DeviceJson)},
          {"notes", Caveats(diagnosis)}};
}

}  // namespace

std::string RenderJson(std::span<const Diagnosis> processes) {
  const Diagnosis& lead = processes.front();
  const Json peak = lead.peak ? PeakJson(*lead.peak) : With(PeakJson({}), {{"device", nullptr}});
  const Json answer = {
      {"causes", ArrayOf(lead.causes, CauseJson)},
      {"failure", lead.failure ? FailureJson(*lead.failure, lead) : Json()},
      {"peak", With(peak, {{"owners", ArrayOf(lead.peak_owners, OwnerJson)}})},
      {"fragmentation_point", OrNull(lead.fragmentation, FragmentationJson)},
      {"fixes", ArrayOf(lead.fixes, FixJson)},
      {"notes", Caveats(lead)},
      {"processes", ArrayOf(processes, ProcessJson)},
  };
  return answer.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace vramtrace
