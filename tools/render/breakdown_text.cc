#include "tools/render/breakdown_text.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tools/model/exit_status.h"
#include "tools/render/format.h"
#include "tools/render/holder_text.h"
#include "tools/render/json_parts.h"
#include "tools/render/locations.h"

namespace vramtrace {
namespace {

using absl::StrCat;
using Label = std::vector<std::string>;

// The first goes beside the figures, and the rest below it.
Label LinesOf(const CallSite& site) {
  const auto [lead, detail] = FormatSite(site);
  Label lines = {lead};
  if (!detail.empty()) lines.push_back("  " + detail);
  return lines;
}

std::string NameOfTensor(const CallSite& site) {
  return site.tensor ? FormatTensor(*site.tensor) : "(small blocks, and those with no known shape)";
}

// Null for a group that has none.
const HeldGroup* HoldersOf(const AllocationGroup& group, const Breakdown& breakdown) {
  const size_t place = std::distance(breakdown.groups.data(), &group);
  return place < breakdown.held_by.size() ? &breakdown.held_by[place] : nullptr;
}

Label LinesOf(const HeldGroup& held) {
  const std::string what = WhatIsHeld(held);
  return {StrCat(FormatHolders(held.holders, held.has_more_holders, 3), what.empty() ? "" : ": ",
                 what)};
}

Label LinesOf(const AllocationGroup& group, Grouping grouping) {
  const CallSite& site = group.site;
  if (grouping == Grouping::kCategory) return {WordsFor(group.category)};
  if (grouping == Grouping::kTensor) return {NameOfTensor(site)};
  if (grouping != Grouping::kLine && grouping != Grouping::kStack) return {NameOf(group)};
  if (grouping == Grouping::kLine || site.stack.empty()) return LinesOf(site);
  Label lines;
  for (const ResolvedFrame& place : site.stack) {
    const std::string& operation = place.frame.operation();
    lines.emplace_back(
        StrCat(lines.empty() ? "" : "  ", operation.empty() ? FormatLocation(place) : operation));
  }
  return lines;
}

void AddRow(const std::string& stats, const Label& label, Lines& lines) {
  for (const std::string& line : label) {
    lines.emplace_back((&line == &label.front() ? stats : std::string(stats.size(), ' ')) + line);
  }
}

std::string Signed(int64_t bytes) {
  return StrCat(bytes < 0 ? "-" : "+", FormatBytes(std::abs(bytes)));
}

Peaks PeaksOf(const Diagnosis& diagnosis) {
  return diagnosis.main_device ? diagnosis.main_device->peaks : Peaks();
}

std::string Movement(uint64_t before, uint64_t after) {
  return StrCat(FormatBytes(before), " -> ", FormatBytes(after), " (",
                Signed(static_cast<int64_t>(after - before)), ")");
}

Json SideJson(const Diagnosis& diagnosis) {
  const Peaks peaks = PeaksOf(diagnosis);
  return {{"trace", diagnosis.path},
          {"live_bytes", peaks.live.bytes},
          {"reserved_bytes", peaks.reserved.bytes},
          {"out_of_memory", diagnosis.failure.has_value()},
          {"crashed", SeverityOf(diagnosis) == Severity::kCrash ||
                          SeverityOf(diagnosis) == Severity::kOutOfMemory}};
}

}  // namespace

Lines RenderText(const Breakdown& breakdown, const std::string& moment, size_t rows) {
  Lines lines = {
      {Role::kHeading,
       StrCat("GPU ", breakdown.device, " at ", moment, " (event ", breakdown.at.event, ")"),
       StrCat(": ", FormatBytes(breakdown.bytes), " live.")}};
  const auto shown = std::span(breakdown.groups).first(std::min(rows, breakdown.groups.size()));
  uint64_t rest = breakdown.bytes;
  for (const AllocationGroup& group : shown) {
    rest -= group.bytes;
    const HeldGroup* held = HoldersOf(group, breakdown);
    AddRow(absl::StrFormat(
               "%10s %5.1f%% %13s  ", FormatBytes(group.bytes),
               100 * static_cast<double>(group.bytes) / static_cast<double>(breakdown.bytes),
               Counted(group.blocks, "block")),
           held != nullptr ? LinesOf(*held) : LinesOf(group, breakdown.grouping), lines);
  }
  if (shown.size() < breakdown.groups.size()) {
    lines.emplace_back(
        absl::StrFormat("%10s in %s; -n shows more", FormatBytes(rest),
                        Counted(breakdown.groups.size() - shown.size(), "other row")));
  }
  return lines;
}

std::string RenderJson(const Breakdown& breakdown) {
  const auto row = [&breakdown](const AllocationGroup& group) {
    const HeldGroup* held = HoldersOf(group, breakdown);
    const Json json =
        held != nullptr ? With(GroupJson(group), HeldGroupJson(*held)) : GroupJson(group);
    switch (breakdown.grouping) {
      case Grouping::kLine:
      case Grouping::kStack:
        return With({{"category", NameOf(group.category)}}, json);
      case Grouping::kCategory:
        return With({{"name", NameOf(group.category)}}, json);
      case Grouping::kTensor:
        return With({{"name", NameOfTensor(group.site)}}, json);
      default:
        return With({{"name", NameOf(group)}}, json);
    }
  };
  return Dump(With(With({{"device", breakdown.device}}, TimeJson(breakdown.at)),
                   {{"live_bytes", breakdown.bytes}, {"rows", ArrayOf(breakdown.groups, row)}}));
}

Lines RenderText(const Comparison& comparison, size_t rows) {
  const Peaks before = PeaksOf(comparison.before);
  const Peaks after = PeaksOf(comparison.after);
  Lines lines = {StrCat("Peak live:     ", Movement(before.live.bytes, after.live.bytes)),
                 StrCat("Peak reserved: ", Movement(before.reserved.bytes, after.reserved.bytes))};
  for (const Diagnosis* side : {&comparison.before, &comparison.after}) {
    const std::string run = side == &comparison.before ? "The first run " : "The second run ";
    if (side->failure) {
      lines.emplace_back(run + "ran out of memory, so it would have needed more than its peak.");
    } else if (SeverityOf(*side) == Severity::kCrash) {
      lines.emplace_back(StrCat(run, HowItEnded(*side), ", so it may not have reached its peak."));
    }
  }
  const std::string noun = comparison.grouping == Grouping::kLine     ? "line"
                           : comparison.grouping == Grouping::kModule ? "module"
                                                                      : "category";
  const auto changed = static_cast<size_t>(std::ranges::count_if(
      comparison.changes, [](const Change& each) { return each.growth() != 0; }));
  lines.push_back(changed == 0
                      ? StrCat("Every ", noun, " holds as much at one peak as at the other.")
                      : absl::StrFormat("%11s %10s %10s  %s", "change", "before", "after", noun));
  const auto bytes = [](const std::optional<AllocationGroup>& side) {
    return side ? FormatBytes(side->bytes) : "-";
  };
  for (const Change& change : comparison.changes.first(std::min(rows, changed))) {
    AddRow(absl::StrFormat("%11s %10s %10s  ", Signed(change.growth()), bytes(change.before),
                           bytes(change.after)),
           LinesOf((change.after ? change.after : change.before).value_or(AllocationGroup()),
                   comparison.grouping),
           lines);
  }
  if (rows < changed)
    lines.emplace_back(StrCat("and ", Counted(changed - rows, "other row"), "; -n shows more"));
  return lines;
}

std::string RenderJson(const Comparison& comparison) {
  const auto row = [&comparison](const Change& change) -> Json {
    const AllocationGroup group =
        (change.after ? change.after : change.before).value_or(AllocationGroup());
    const std::string name = comparison.grouping == Grouping::kCategory
                                 ? std::string(NameOf(group.category))
                                 : group.name;
    return {{"name", UnlessEmpty(name)},
            {"growth_bytes", change.growth()},
            {"before", OrNull(change.before, GroupJson)},
            {"after", OrNull(change.after, GroupJson)}};
  };
  const auto growth = static_cast<int64_t>(PeaksOf(comparison.after).live.bytes -
                                           PeaksOf(comparison.before).live.bytes);
  return Dump({{"before", SideJson(comparison.before)},
               {"after", SideJson(comparison.after)},
               {"growth_bytes", growth},
               {"lines", ArrayOf(comparison.changes, row)}});
}

}  // namespace vramtrace
