#include "tools/report/site_table.h"

#include <memory>
#include <ranges>

#include "absl/strings/str_cat.h"

namespace vramtrace {

PlaceId SiteTable::Add(ResolvedFrame place) {
  const proto::Frame& frame = place.frame;
  const auto [id, is_new] = place_ids_.try_emplace(
      absl::StrCat(frame.file(), "\n", frame.line(), "\n", frame.native_offset(), "\n",
                   frame.function(), "\n", frame.source(), "\n", frame.operation(), "\n",
                   frame.shape(), "\n", place.short_path),
      places_.size() + 1);
  if (is_new) places_.push_back(std::move(place));
  return id->second;
}

CallId SiteTable::Add(Call call) {
  const auto [id, is_new] = call_ids_.try_emplace({call.place, call.caller}, calls_.size() + 1);
  if (is_new) calls_.push_back(call);
  return id->second;
}

SiteId SiteTable::Add(Entry entry) {
  const auto [id, is_new] =
      site_ids_.try_emplace({entry.innermost, entry.forward}, entries_.size() + 1);
  if (is_new) {
    if (entry.forward != 0)
      entry.site.forward = std::make_shared<CallSite>(entries_[entry.forward - 1].site);
    entries_.push_back(std::move(entry));
  }
  return id->second;
}

SiteId SiteTable::Add(CallSite site) {
  CallId innermost = 0;
  for (ResolvedFrame& frame : site.stack | std::views::reverse) {
    innermost = Add(Call{Add(std::move(frame)), innermost});
  }
  site.stack = std::vector<ResolvedFrame>();
  const SiteId forward = site.forward ? Add(*site.forward) : 0;
  return Add(Entry{std::move(site), innermost, forward});
}

std::vector<SiteId> SiteTable::Merge(SiteTable other) {
  std::vector<PlaceId> places = {0};
  for (ResolvedFrame& place : other.places_) places.push_back(Add(std::move(place)));
  std::vector<CallId> calls = {0};
  for (const auto [place, caller] : other.calls_)
    calls.push_back(Add(Call{places[place], calls[caller]}));
  std::vector<SiteId> sites = {0};
  for (auto& [site, innermost, forward] : other.entries_) {
    sites.push_back(Add(Entry{std::move(site), calls[innermost], sites[forward]}));
  }
  return sites;
}

}  // namespace vramtrace
