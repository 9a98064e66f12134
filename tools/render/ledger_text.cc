#include "tools/render/ledger_text.h"

#include <algorithm>
#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tools/render/verdict_text.h"
#include "tools/render/format.h"

namespace vramtrace {
namespace {

using absl::StrCat;
using Lines = std::vector<std::string>;

constexpr size_t kMaxNamed = 3;
// Less than this, in a job that did not fail, is not worth a line.
constexpr uint64_t kLeastWorthNaming = 16 * kMiB;

void AddRow(uint64_t bytes, const std::string& what, Lines& lines) {
  if (bytes != 0) lines.push_back(absl::StrFormat("%11s  %s", FormatBytes(bytes), what));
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

std::string Held(const Holder& group) {
  return StrCat(group.library, group.site.user ? StrCat(", under ", FormatLocation(group.site)) : "");
}

void AddOnePool(const MemoryStats& stats, Lines& lines) {
  AddRow(stats.live,
         stats.awaiting_stream == 0
             ? "live"
             : StrCat("live, of which ", FormatBytes(stats.awaiting_stream),
                      " was freed but waits on a stream"),
         lines);
  AddRow(stats.rounding, "rounding", lines);
  AddRow(stats.cached(), "free inside the pool", lines);
}

void AddSeveralPools(const std::vector<PoolStats>& pools, Lines& lines) {
  for (const auto& [framework, pool_index, stats] : pools) {
    const std::string parts =
        StrCat(FormatBytes(stats.held()), " live, ", FormatBytes(stats.cached()), " free");
    if (stats.borrowed != stats.reserved) {
      AddRow(stats.reserved - stats.borrowed, StrCat(PoolName(framework), ": ", parts), lines);
    } else {
      lines.push_back(absl::StrFormat("%13s(%s, in another pool's or in managed memory: %s)", "",
                                      PoolName(framework), parts));
    }
  }
}

}  // namespace

std::string PoolName(proto::Framework framework) { return StrCat(NameOf(framework), "'s pool"); }

std::string NameOf(const OtherProcess& other_process) {
  const std::string pid = StrCat("pid ", other_process.pid);
  if (other_process.is_same_job) {
    return StrCat(other_process.rank ? StrCat("rank ", *other_process.rank) : "another process",
                  " of this job (", other_process.program, ", ", pid, ")");
  }
  return other_process.program.empty() ? pid : StrCat(other_process.program, " (", pid, ")");
}

Lines LedgerAtFailure(const Failure& failure, const DeviceSummary& device) {
  const FailureState& state = failure.state;
  Lines lines = {StrCat("GPU ", device.ordinal,
                        device.total_bytes
                            ? StrCat(" (", device.name, ", ", FormatBytes(*device.total_bytes), ")")
                            : "",
                        " at the failure:")};
  failure.pools.size() > 1 ? AddSeveralPools(failure.pools, lines)
                           : AddOnePool(state.device, lines);
  const std::string outside = device.has_pool ? "outside the pool" : "taken from the driver";
  const uint64_t rounding = state.device.driver_rounding;
  AddRows(
      failure.outside_pools, SaturatingSub(state.device.outside_pools(), rounding),
      [&](const Holder& group) { return StrCat(outside, ": ", Held(group)); }, outside, lines);
  AddRow(rounding, "the driver's rounding to 2 MiB pages", lines);
  const DeviceUsage& usage = state.usage;
  AddRows(
      usage.listed, usage.others, [](const OtherProcess& each) { return NameOf(each); },
      "other processes", lines);
  AddRow(state.unattributed().value_or(0),
         usage.own ? "unattributed: this process's context and modules"
                       : "unattributed: contexts, modules, other processes",
         lines);
  AddRow(state.free.value_or(0), "free", lines);
  if (state.device.unmapped != 0) {
    lines.push_back(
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
      lines.push_back(StrCat("Peak in ", PoolName(pool.framework), ": ",
                             FormatBytes(pool.peaks.live.bytes), " live, ",
                             FormatBytes(pool.peaks.reserved.bytes), " reserved."));
    }
  }
  const std::vector<Holder>& outside_pools = diagnosis.peak_holders;
  if (device.has_pool && !outside_pools.empty() && outside_pools.front().bytes >= kLeastWorthNaming) {
    lines.emplace_back("Outside the pool, when the process held the most:");
    for (const Holder& group : std::span(outside_pools).first(std::min(outside_pools.size(), kMaxNamed))) {
      AddRow(group.bytes, Held(group), lines);
    }
  }
  Lines apart;
  for (const auto& [maximum, what] : {std::pair(device.managed, " managed"),
                                      {device.pinned_host, " of pinned host memory"},
                                      {device.imported, " imported from other processes"}}) {
    if (maximum.bytes >= kLeastWorthNaming)
      apart.push_back(StrCat(FormatBytes(maximum.bytes), what));
  }
  if (!apart.empty())
    lines.push_back(StrCat("Peaks apart from those: ", absl::StrJoin(apart, ", "), "."));
  return lines;
}

}  // namespace vramtrace
