#include "tools/analysis/breakdown.h"

#include <algorithm>
#include <functional>
#include <ranges>

#include "absl/container/flat_hash_map.h"
#include "tools/analysis/categories.h"
#include "tools/analysis/outside_pools.h"
#include "tools/analysis/libraries.h"
#include "tools/analysis/peaks.h"
#include "tools/analysis/call_sites.h"
#include "tools/analysis/group_by.h"
#include "tools/analysis/ledger_cursor.h"

namespace vramtrace {
namespace {

// The class of the innermost `forward`, where Python names it. Otherwise the innermost file that is
// the user's or a package's.
std::string ModuleOf(const CallSite& site) {
  const CallSite& code = site.forward ? *site.forward : site;
  for (const ResolvedFrame& place : code.stack) {
    const std::string& function = place.frame.function();
    if (function.ends_with(".forward")) return function.substr(0, function.rfind('.'));
  }
  const std::optional<ResolvedFrame>& line = code.package ? code.package : code.user;
  return line ? line->short_path : "(no stack)";
}

class Namer {
 public:
  Namer(const Catalog& catalog, SiteResolver& sites, Grouping grouping)
      : catalog_(catalog), sites_(sites), grouping_(grouping) {}

  // Blocks of one share have the same number and name.
  std::pair<size_t, std::string> KeyOf(const Event& block, Category category) {
    switch (grouping_) {
      case Grouping::kLine:
        return {sites_.GroupOf(block.stack), ""};
      case Grouping::kStack:
        return {block.stack, ""};
      case Grouping::kCategory:
        return {static_cast<size_t>(category), ""};
      case Grouping::kModule: {
        auto [entry, is_new] = modules_.try_emplace(block.stack);
        if (is_new) entry->second = ModuleOf(sites_.Describe(block.stack));
        return {0, entry->second};
      }
      case Grouping::kLibrary:
        break;
    }
    return {0, LibraryOf(block, catalog_)};
  }

 private:
  const Catalog& catalog_;
  SiteResolver& sites_;
  Grouping grouping_;
  absl::flat_hash_map<StackId, std::string> modules_;
};

}  // namespace

Breakdown BreakDown(TraceReader& trace, const DeviceSummary& device, uint64_t event,
                    Grouping grouping) {
  const Catalog& catalog = trace.catalog();
  LedgerCursor cursor(trace, event, trace.RunOf(event));
  const Event* next = cursor.Next();
  const Event last = next != nullptr ? *next : Event{.index = event};
  const std::vector<const Event*> blocks = LiveBlocks(cursor.ledger(), device);
  SiteResolver sites(catalog);
  StageClassifier stages(catalog);
  const std::vector<Category> categories = Categorize(blocks, last.stack, stages);

  Breakdown breakdown{grouping, device.ordinal, EventTime::Of(last), 0, {}};
  std::vector<Share>& shares = breakdown.shares;
  Namer namer(catalog, sites, grouping);
  const auto key_of = [&namer](const Tally& each) {
    return namer.KeyOf(*each.largest, each.category);
  };
  for (const Tally& group : Grouped(TallyEach(blocks, categories), key_of)) {
    shares.push_back({key_of(group).second,
                      group.category,
                      {sites.Describe(group.largest->stack), group.bytes, group.blocks}});
  }
  if (grouping == Grouping::kLibrary && device.has_pool) {
    for (Holder& group : GroupsOutsidePools(cursor.ledger(), catalog, device.ordinal, sites)) {
      shares.push_back({ShareName(group),
                        Category::kUnknown,
                        {std::move(group.site), group.bytes, group.blocks}});
    }
  }
  for (const Share& share : shares) breakdown.bytes += share.owner.bytes;
  std::ranges::stable_sort(shares, std::greater(),
                           [](const Share& share) { return share.owner.bytes; });
  return breakdown;
}

std::optional<uint64_t> EventAt(TraceReader& trace, int64_t time_us) {
  std::optional<uint64_t> found;
  std::vector<Event> events;
  for (size_t part = 0; part < trace.parts().size(); ++part) {
    if (trace.parts()[part].is_checkpoint() || !trace.Read(part, events)) continue;
    for (const Event& event : events) {
      if (event.time_us > time_us) return found;
      found = event.index;
    }
  }
  return found;
}

}  // namespace vramtrace
