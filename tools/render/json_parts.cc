#include "tools/render/json_parts.h"

#include <ranges>

#include "absl/strings/escaping.h"
#include "tools/render/fix_text.h"
#include "tools/render/format.h"
#include "tools/render/holder_text.h"

namespace vramtrace {
namespace {

Json OperationJson(const proto::Frame& frame) {
  return {{"name", frame.operation()}, {"shape", UnlessEmpty(frame.shape())}};
}

}  // namespace

Json With(Json object, const Json& more) {
  object.update(more);
  return object;
}

Json UnlessEmpty(const std::string& text) { return text.empty() ? Json() : Json(text); }
Json UnlessZero(uint64_t number) { return number == 0 ? Json() : Json(number); }

Json FrameJson(const ResolvedFrame& place) {
  const proto::Frame& frame = place.frame;
  const proto::Symbol& symbol = place.symbol;
  if (frame.native_offset() != 0) {
    return {{"file", symbol.line() != 0 ? symbol.file() : frame.file()},
            {"line", UnlessZero(symbol.line())},
            {"function", UnlessEmpty(symbol.function())},
            {"source", nullptr},
            {"module", frame.file()},
            {"build_id", UnlessEmpty(absl::BytesToHexString(frame.build_id()))},
            {"native_offset", frame.native_offset()}};
  }
  return {{"file", frame.file()},
          {"line", UnlessZero(frame.line())},
          {"function", UnlessEmpty(frame.function())},
          {"source", UnlessEmpty(frame.source())}};
}

Json SiteJson(const CallSite& site) {
  const auto is_code = [](const ResolvedFrame& place) { return place.frame.operation().empty(); };
  return {{"user_frame", OrNull(site.user, FrameJson)},
          {"package_frame", OrNull(site.package, FrameJson)},
          {"operation", OrNull(site.operation, OperationJson)},
          {"module", UnlessEmpty(site.module)},
          {"shape", OrNull(site.tensor, &TensorType::shape)},
          {"dtype", OrNull(site.tensor, &TensorType::dtype)},
          {"forward", site.forward ? SiteJson(*site.forward) : Json()},
          {"stack", ArrayOf(site.stack | std::views::filter(is_code), FrameJson)}};
}

Json TimeJson(const std::optional<EventTime>& moment) {
  return {{"event", OrNull(moment, &EventTime::event)},
          {"time_us", OrNull(moment, &EventTime::time_us)}};
}

Json GroupJson(const AllocationGroup& group) {
  return With({{"bytes", group.bytes}, {"blocks", group.blocks}}, SiteJson(group.site));
}

Json CategoriesJson(const CategoryTotals& categories) {
  Json json = Json::object();
  for (size_t i = 0; i < CategoryTotals::kSize; ++i) {
    json[std::string(NameOf(static_cast<Category>(i))) + "_bytes"] = categories.bytes[i];
  }
  return json;
}

Json LeakJson(const Leak& leak) {
  const auto line = [](const LeakingLine& each) {
    return With({{"bytes", each.bytes}, {"bytes_per_step", each.bytes_per_step}},
                SiteJson(each.site));
  };
  return {{"bytes", leak.bytes},
          {"bytes_per_step", leak.bytes_per_step},
          {"runs_out_at_step", OrNull(leak.runs_out_at_step)},
          {"lines", ArrayOf(leak.lines, line)},
          {"held_by", ArrayOf(leak.held_by, HeldGroupJson)}};
}

namespace {

Json SettingsJson(std::span<const Setting> settings) {
  Json env = Json::object();
  Json arguments = Json::object();
  for (const auto& [kind, name, value] : settings) {
    if (kind == Setting::kArgument) {
      arguments[name] = Json::parse(value);
    } else {
      env[name] = value;
    }
  }
  return {{"env", env}, {"arguments", arguments}};
}

Json JobChangeJson(const JobChange& change) {
  return With({{"kind", NameOf(change.kind)},
               {"target", UnlessEmpty(change.target)},
               {"code", UnlessEmpty(change.code)},
               {"keeps_results", change.keeps_results}},
              SettingsJson(change.settings));
}

}  // namespace

Json FixJson(const Fix& fix) {
  std::string words = WordsFor(fix);
  std::vector<Setting> settings = fix.settings;
  for (const JobChange& change : fix.changes) {
    settings.append_range(change.settings);
    if (!change.code.empty()) words += "\n" + change.code;
  }
  return With(
      With({{"change", words},
            {"kind", fix.advice.kind.empty() ? NameOf(fix.kind) : fix.advice.kind},
            {"evidence", NameOf(fix.evidence())}},
           SettingsJson(settings)),
      {{"changes", ArrayOf(fix.changes, JobChangeJson)},
       {"user_frame", OrNull(fix.line, FrameJson)},
       {"holders", ArrayOf(fix.holders, [](const Holder& each) { return each.record.path(); })},
       {"verified_by_replay", fix.evidence() == Evidence::kReplayedStep},
       {"unchecked_because", UnverifiedJson(fix.unverified)},
       {"room_left_bytes", OrNull(fix.room_left)},
       {"estimated_saving_bytes", OrNull(fix.saving)},
       {"needs_bytes", OrNull(fix.needs)}});
}

Json UnverifiedJson(std::optional<UnverifiedReason> unverified) {
  return unverified ? Json(WordsFor(*unverified)) : Json();
}

std::string Dump(const Json& answer) {
  return answer.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace vramtrace
