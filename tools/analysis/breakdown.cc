#include "tools/analysis/breakdown.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <functional>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tools/analysis/call_sites.h"
#include "tools/analysis/categories.h"
#include "tools/analysis/group_by.h"
#include "tools/analysis/holders.h"
#include "tools/analysis/ledger_cursor.h"
#include "tools/analysis/modules.h"
#include "tools/analysis/outside_pools.h"
#include "tools/analysis/peaks.h"

namespace vramtrace {

namespace {

// From the closest likeness to the loosest.
enum class Likeness : uint8_t { kSameText, kSameTextMoved, kSameFunction, kSameLine };

std::string KeyOf(const std::optional<ResolvedFrame>& place, Likeness likeness) {
  if (!place) return "";
  const proto::Frame& frame = place->frame;
  const std::string function = absl::StrCat(frame.function(), place->symbol.function());
  // Snapshots and native code have no text.
  const std::string text = frame.source().empty()
                               ? absl::StrCat(frame.line(), ":", place->symbol.line())
                               : frame.source();
  switch (likeness) {
    case Likeness::kSameText:
      return absl::StrCat(place->short_path, "\n", function, "\n", text);
    case Likeness::kSameTextMoved:
      return frame.source().empty() ? absl::StrCat(function, "\n", text) : text;
    case Likeness::kSameLine:
      return absl::StrCat(place->short_path, "\n", function, "\n", frame.line());
    case Likeness::kSameFunction:
      break;
  }
  return absl::StrCat(place->short_path, "\n", function);
}

std::string KeyOf(const CallSite& site, Likeness likeness) {
  // A backward pass has one line of the user's, and is told apart by the lines that it derives.
  return absl::StrCat(KeyOf(site.user, likeness), "\n", KeyOf(site.package, likeness), "\n",
                      site.operation ? site.operation->operation() : "", "\n",
                      site.forward ? KeyOf(*site.forward, likeness) : "");
}

std::string KeyOf(const AllocationGroup& group, Grouping grouping, Likeness likeness) {
  if (grouping == Grouping::kLine) return KeyOf(group.site, likeness);
  return grouping == Grouping::kCategory ? absl::StrCat(static_cast<int>(group.category))
                                         : group.name;
}

uint32_t LineNumberOf(const AllocationGroup* group) {
  const CallSite& site = group->site.forward ? *group->site.forward : group->site;
  return site.user ? site.user->frame.line() : 0;
}

void AddHolders(std::span<const Event* const> blocks, std::span<const Category> categories,
                const Catalog& catalog, SiteResolver& sites, Breakdown& breakdown) {
  constexpr size_t kMostRows = 1000;
  const Catalog::Walk* walk = FirstWalkAfter(catalog, breakdown.at.event);
  if (walk == nullptr && !catalog.walks().empty()) walk = &catalog.walks().back();
  if (walk != nullptr) {
    breakdown.held_by = GroupByHolders(*walk, blocks, categories, catalog, sites, kMostRows);
  }
  AllocationGroup rest{.site = {},
                       .blocks = blocks.size(),
                       .name = "(held by C++, or freed before holders were recorded)"};
  for (const Event* block : blocks) rest.bytes += block->size;
  for (const HeldGroup& held : breakdown.held_by) {
    breakdown.groups.push_back(
        {held.site, held.bytes, held.blocks, held.holders.front().record.path()});
    rest.bytes -= held.bytes;
    rest.blocks -= held.blocks;
  }
  if (rest.blocks != 0) breakdown.groups.push_back(std::move(rest));
}

}  // namespace

Breakdown BreakDown(TraceReader& trace, const DeviceSummary& device, uint64_t event,
                    Grouping grouping, uint64_t since) {
  const Catalog& catalog = trace.catalog();
  LedgerCursor cursor(trace, event, trace.RunOf(event));
  const Event* next = cursor.Next();
  const Event last = next != nullptr ? *next : Event{.index = event};
  std::vector<const Event*> blocks = LiveBlocks(cursor.ledger(), device);
  std::erase_if(blocks, [since](const Event* block) { return block->index < since; });
  SiteResolver sites(catalog);
  StageClassifier stages(catalog);
  const std::vector<Category> categories = Categorizer(catalog, stages).Of(blocks, last.stack);

  Breakdown breakdown{grouping, device.ordinal, EventTime::Of(last), 0, {}};
  std::vector<AllocationGroup>& groups = breakdown.groups;
  Grouper grouper(catalog, sites);
  if (grouping == Grouping::kHolder) {
    AddHolders(blocks, categories, catalog, sites, breakdown);
  } else if (grouping == Grouping::kModule && catalog.has_modules()) {
    groups = GroupByModules(GroupEach(blocks, categories), catalog, grouper);
  } else {
    for (const BlockGroup& group : grouper.By(grouping, GroupEach(blocks, categories)))
      groups.push_back(grouper.Describe(group, grouping));
  }
  if (grouping == Grouping::kLibrary && device.has_pool) {
    std::ranges::move(GroupsOutsidePools(cursor.ledger(), catalog, device.ordinal, sites),
                      std::back_inserter(groups));
    std::ranges::stable_sort(groups, std::greater(), &AllocationGroup::bytes);
  }
  for (const AllocationGroup& group : groups) breakdown.bytes += group.bytes;
  return breakdown;
}

std::optional<uint64_t> EventAt(TraceReader& trace, int64_t time_us) {
  std::optional<uint64_t> found;
  std::vector<Event> events;
  for (EventStream stream(trace, trace.window(), 0); stream.Next(events);) {
    for (const Event& event : events) {
      if (event.time_us > time_us) return found;
      found = event.index;
    }
  }
  return found;
}

std::vector<Change> Compare(const Breakdown& before, const Breakdown& after) {
  using Sides = std::array<std::vector<const AllocationGroup*>, 2>;
  Sides unpaired;
  for (const AllocationGroup& group : before.groups) unpaired[0].push_back(&group);
  for (const AllocationGroup& group : after.groups) unpaired[1].push_back(&group);

  std::vector<Change> changes;
  for (const Likeness likeness : {Likeness::kSameText, Likeness::kSameTextMoved,
                                  Likeness::kSameFunction, Likeness::kSameLine}) {
    std::map<std::string, Sides> alike;
    for (const int side : {0, 1}) {
      std::ranges::stable_sort(unpaired[side], {}, LineNumberOf);
      for (const AllocationGroup* group : std::exchange(unpaired[side], {})) {
        alike[KeyOf(*group, before.grouping, likeness)][side].push_back(group);
      }
    }
    for (const auto& [key, sides] : alike) {
      // With nothing but their order to go by, lines are paired only if none came or went.
      const bool is_sure =
          likeness != Likeness::kSameFunction || sides[0].size() == sides[1].size();
      const size_t pairs = is_sure ? std::min(sides[0].size(), sides[1].size()) : 0;
      for (size_t i = 0; i < pairs; ++i) changes.push_back({*sides[0][i], *sides[1][i]});
      for (const int side : {0, 1}) {
        std::ranges::copy(std::span(sides[side]).subspan(pairs),
                          std::back_inserter(unpaired[side]));
      }
    }
  }
  for (const AllocationGroup* gone : unpaired[0]) changes.push_back({*gone, std::nullopt});
  for (const AllocationGroup* added : unpaired[1]) changes.push_back({std::nullopt, *added});
  std::ranges::stable_sort(changes, std::greater(),
                           [](const Change& change) { return std::abs(change.growth()); });
  return changes;
}

}  // namespace vramtrace
