#include "tools/render/ledger_text.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tools/render/format.h"
#include "tools/render/locations.h"

namespace vramtrace {
namespace {

using absl::StrCat;

constexpr size_t kMaxNamed = 3;
// Less than this, in a job that did not fail, is not worth a line.
constexpr uint64_t kLeastWorthNaming = 16 * kMiB;

void AddRow(uint64_t bytes, const std::string& what, Lines& lines) {
  if (bytes != 0) lines.emplace_back(absl::StrFormat("%11s  %s", FormatBytes(bytes), what));
}

// Names the first few, and gives the rest of `total` one row.
template <typename Item, typename Name>
void AddRows(const std::vector<Item>& items, uint64_t total, Name name, const std::string& rest,
             Lines& lines) {
  for (const Item& item : std::span(items).first(std::min(items.size(), kMaxNamed))) {
    AddRow(std::min(item.bytes, total), name(item), lines);
    total = SaturatingSub(total, item.bytes);
  }
  AddRow(total, rest, lines);
}

std::string Held(const AllocationGroup& group) {
  return StrCat(group.name, group.site.user ? StrCat(", under ", FormatLocation(group.site)) : "");
}

void AddOnePool(const MemoryStats& stats, Lines& lines) {
  AddRow(stats.live,
         stats.awaiting_stream == 0 ? "live"
                                    : StrCat("live, of which ", FormatBytes(stats.awaiting_stream),
                                             " was freed but is still in use on another stream"),
         lines);
  AddRow(stats.rounding, "rounding", lines);
  AddRow(stats.cached(), "cached: free inside the pool", lines);
}

void AddSeveralPools(const std::vector<PoolStats>& pools, Lines& lines) {
  for (const auto& [framework, pool_index, stats] : pools) {
    const std::string parts =
        StrCat(FormatBytes(stats.held()), " live, ", FormatBytes(stats.cached()), " free");
    if (stats.borrowed != stats.reserved) {
      AddRow(stats.reserved - stats.borrowed, StrCat(PoolName(framework), ": ", parts), lines);
    } else {
      lines.emplace_back(absl::StrFormat("%13s(%s, in another pool's or in managed memory: %s)", "",
                                         PoolName(framework), parts));
    }
  }
}

}  // namespace

std::string FormatDevice(const DeviceSummary& device) {
  return StrCat("GPU ", device.ordinal,
                device.total_bytes
                    ? StrCat(" (", device.name, ", ", FormatBytes(*device.total_bytes), ")")
                    : "");
}

Lines LedgerRows(const FailureState& state, const std::vector<PoolStats>& pools,
                 const std::vector<AllocationGroup>& outside_pools, bool has_pool) {
  Lines lines;
  pools.size() > 1 ? AddSeveralPools(pools, lines) : AddOnePool(state.device, lines);
  const std::string outside = has_pool ? "outside the pool" : "taken from the driver";
  const uint64_t rounding = state.device.driver_rounding;
  AddRows(
      outside_pools, SaturatingSub(state.device.outside_pools(), rounding),
      [&](const AllocationGroup& group) { return StrCat(outside, ": ", Held(group)); }, outside,
      lines);
  AddRow(rounding, "the driver's rounding to 2 MiB pages", lines);
  const DeviceUsage& usage = state.usage;
  AddRows(
      usage.listed, usage.others, [](const OtherProcess& each) { return NameOf(each); },
      "other processes", lines);
  AddRow(state.unattributed().value_or(0),
         usage.own ? "unattributed: this process's CUDA context and modules"
                   : "unattributed: CUDA contexts, modules, other processes",
         lines);
  AddRow(state.free.value_or(0), "free", lines);
  if (state.device.unmapped != 0) {
    lines.emplace_back(
        absl::StrFormat("%13s(%s more was unmapped, as in a sleep mode, and took no GPU memory)",
                        "", FormatBytes(state.device.unmapped)));
  }
  return lines;
}

Lines BesideThePeak(const Diagnosis& diagnosis, const DeviceSummary& device) {
  Lines lines;
  if (device.pools.size() > 1 || (!device.has_pool && !device.pools.empty())) {
    for (const PoolSummary& pool :
         std::span(device.pools).first(std::min(device.pools.size(), 2 * kMaxNamed))) {
      lines.emplace_back(StrCat("Peak in ", PoolName(pool.framework), ": ",
                                FormatBytes(pool.peaks.live.bytes), " live, ",
                                FormatBytes(pool.peaks.reserved.bytes), " reserved."));
    }
  }
  const std::vector<AllocationGroup>& outside_pools = diagnosis.at_peak.outside_pools;
  if (device.has_pool && !outside_pools.empty() &&
      outside_pools.front().bytes >= kLeastWorthNaming) {
    lines.emplace_back("Outside the pool, when the process held the most:");
    for (const AllocationGroup& group :
         std::span(outside_pools).first(std::min(outside_pools.size(), kMaxNamed))) {
      AddRow(group.bytes, Held(group), lines);
    }
  }
  std::vector<std::string> apart;
  for (const auto& [maximum, what] : {std::pair(device.managed, " managed"),
                                      {device.pinned_host, " of pinned host memory"},
                                      {device.imported, " imported from other processes"}}) {
    if (maximum.bytes >= kLeastWorthNaming)
      apart.push_back(StrCat(FormatBytes(maximum.bytes), what));
  }
  if (!apart.empty())
    lines.emplace_back(StrCat("Peaks not counted above: ", absl::StrJoin(apart, ", "), "."));
  return lines;
}

}  // namespace vramtrace
