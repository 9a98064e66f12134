#include "tools/render/what_if_text.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tools/render/fix_text.h"
#include "tools/render/format.h"
#include "tools/render/json_parts.h"
#include "tools/render/locations.h"

namespace vramtrace {
namespace {

using absl::StrCat;

const char* NameOfEnd(SimResult::End end) {
  return end == SimResult::kFits ? "fits" : end == SimResult::kGetsPast ? "gets_past" : "fails";
}

std::string Reproduction(const WhatIf& answer) {
  const SimResult& result = answer.reproduction;
  if (result.succeeds()) {
    return StrCat("The model of ", NameOf(answer.framework), "'s allocator reproduces all ",
                  Counted(result.requests, "recorded request"), ".");
  }
  return StrCat("The model of ", NameOf(answer.framework),
                "'s allocator differs from the trace at event ", result.at.index,
                ", so nothing here is checked.");
}

std::string SettingsOf(const Alternative& alternative) {
  return alternative.settings.empty() ? "(as recorded)" : WordsFor(alternative.settings);
}

void AddDetails(const WhatIf& answer, const Alternative& alternative, Lines& lines) {
  const auto& [result, unverified, spread] = alternative.prediction;
  const char* standing = unverified ? " (not checked)" : " (checked)";
  if (result.end == SimResult::kFits) {
    lines.emplace_back(StrCat("Fits", standing, "."));
  } else if (result.end == SimResult::kGetsPast) {
    lines.emplace_back(
        StrCat("Gets past this request", standing, " with ", FormatBytes(result.room_left),
               " left. Replay stops at the failure, so later requests are not checked."));
  } else {
    const bool is_request = result.at.kind == proto::ALLOC || result.at.kind == proto::FAILURE;
    lines.emplace_back(StrCat("Fails", standing, " at ", FormatTime(result.at.time_us), " (event ",
                              result.at.index, "), where ",
                              is_request && result.at.size != 0 && alternative.fails_at
                                  ? StrCat(FormatLocation(*alternative.fails_at), " asks for ",
                                           FormatBytes(result.at.size))
                                  : "memory outside the pool finds no room",
                              "."));
  }
  if (unverified) lines.emplace_back(StrCat("Not checked because ", WordsFor(*unverified), "."));
  lines.emplace_back(StrCat("  settings       ", SettingsOf(alternative)));
  if (answer.capacity)
    lines.emplace_back(StrCat("  GPU            ", FormatBytes(*answer.capacity)));
  lines.emplace_back(
      StrCat("  peak reserved  ", FormatBytes(result.peak_reserved),
             spread > result.peak_reserved / 200 ? ", give or take " + FormatBytes(spread) : ""));
  lines.emplace_back(StrCat("  retries        ", result.retries));
}

void AddTable(const WhatIf& answer, Lines& lines) {
  const std::string here =
      answer.capacity ? StrCat("on ", FormatBytes(*answer.capacity)) : "result";
  lines.emplace_back(absl::StrFormat("%-11s %10s %14s %8s %16s  %s", here, "room left",
                                     "peak reserved", "retries", "smallest GPU", "settings"));
  // The search goes no further with a setting that cannot beat the best.
  const bool has_size = std::ranges::any_of(answer.alternatives, [](const Alternative& each) {
    return each.smallest_device.has_value();
  });
  const char* unknown = has_size ? "no smaller" : "none";
  std::set<UnverifiedReason> reasons;
  for (const Alternative& each : answer.alternatives) {
    const auto& [result, unverified, spread] = each.prediction;
    if (unverified) reasons.insert(*unverified);
    const bool gets_past = result.end == SimResult::kGetsPast;
    lines.emplace_back(absl::StrFormat(
        "%-11s %10s %14s %8d %16s  %s",
        StrCat(gets_past ? "gets past" : NameOfEnd(result.end), unverified ? "?" : ""),
        gets_past ? FormatBytes(result.room_left) : "", FormatBytes(result.peak_reserved),
        result.retries, each.smallest_device ? FormatBytes(*each.smallest_device) : unknown,
        SettingsOf(each)));
  }
  for (const UnverifiedReason unverified : reasons)
    lines.emplace_back(StrCat("? Not checked because ", WordsFor(unverified), "."));
  if (!answer.capacity)
    lines.emplace_back(
        "Sizes of GPUs leave out CUDA contexts and libraries, which the input does not show.");
  if (answer.ends_at_failure) {
    lines.emplace_back(
        "Replay stops at the failure, so every row says only what gets past that request.");
  }
}

Json AlternativeJson(const Alternative& alternative) {
  const auto& [result, unverified, spread] = alternative.prediction;
  const Json failure = alternative.fails_at
                           ? With(With({{"requested_bytes", UnlessZero(result.at.size)},
                                        {"device", result.at.device}},
                                       TimeJson(EventTime::Of(result.at))),
                                  SiteJson(*alternative.fails_at))
                           : Json();
  return {{"change", UnlessEmpty(WordsFor(alternative.settings))},
          {"result", NameOfEnd(result.end)},
          {"fits", result.succeeds()},
          {"checked", !unverified},
          {"unchecked_because", UnverifiedJson(unverified)},
          {"peak_reserved_bytes", result.peak_reserved},
          {"peak_spread_bytes", spread},
          {"retries", result.retries},
          {"room_left_bytes", result.end == SimResult::kGetsPast ? Json(result.room_left) : Json()},
          {"smallest_device_bytes", OrNull(alternative.smallest_device)},
          {"failure", failure}};
}

}  // namespace

Lines RenderText(const WhatIf& answer) {
  Lines lines;
  answer.is_search ? AddTable(answer, lines)
                   : AddDetails(answer, answer.alternatives.front(), lines);
  lines.push_back(Reproduction(answer));
  if (const auto& start = answer.window_start) {
    lines.emplace_back(StrCat("Replay covers the run from ", FormatTime(start->time_us), " (event ",
                              start->event, ") on; earlier events were dropped."));
  }
  return lines;
}

std::string RenderJson(const WhatIf& answer) {
  const SimResult& reproduction = answer.reproduction;
  return Dump(
      With(AlternativeJson(answer.alternatives.front()),
           {{"framework", NameOf(answer.framework)},
            {"capacity_bytes", OrNull(answer.capacity)},
            {"window_start", OrNull(answer.window_start, TimeJson)},
            {"reproduced", reproduction.succeeds()},
            {"reproduced_requests",
             SaturatingSub(reproduction.requests, reproduction.succeeds() ? 0 : 1)},
            {"departs_at_event", reproduction.succeeds() ? Json() : Json(reproduction.at.index)},
            {"alternatives", ArrayOf(answer.alternatives, AlternativeJson)}}));
}

}  // namespace vramtrace
