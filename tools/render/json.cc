#include "tools/render/json.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "tools/render/fix_text.h"
#include "tools/render/format.h"
#include "tools/render/holder_text.h"
#include "tools/render/json_parts.h"
#include "tools/render/log_text.h"
#include "tools/render/notes.h"
#include "tools/render/reasons.h"
#include "trace_format/write/row_encoder.h"

namespace vramtrace {
namespace {

constexpr size_t kMaxGroupsOfDump = 20;
constexpr size_t kMaxBlocksOfDump = 500;
constexpr size_t kMaxHolesOfDump = 10'000;

// For figures that the input does not give: the same keys, each with null.
Json Unknown(Json object) {
  for (Json& value : object) value = nullptr;
  return object;
}

Json PoolStatsJson(const MemoryStats& stats) {
  return {{"live_bytes", stats.live},
          {"rounding_bytes", stats.rounding},
          {"cached_bytes", stats.cached()},
          {"reserved_bytes", stats.reserved},
          {"awaiting_stream_bytes", stats.awaiting_stream},
          {"allocated_bytes", stats.allocated()},
          {"limit_bytes", OrNull(stats.limit)},
          {"unmapped_bytes", stats.unmapped}};
}

Json StatsJson(const MemoryStats& stats) {
  return With(PoolStatsJson(stats), {{"outside_pools_bytes", stats.outside_pools()},
                                     {"driver_bytes", stats.driver},
                                     {"driver_rounding_bytes", stats.driver_rounding},
                                     {"managed_bytes", stats.managed},
                                     {"pinned_host_bytes", stats.pinned_host},
                                     {"imported_bytes", stats.imported}});
}

Json PeaksJson(const Peaks& peaks) {
  return With({{"live_bytes", peaks.live.bytes},
               {"allocated_bytes", peaks.allocated.bytes},
               {"reserved_bytes", peaks.reserved.bytes}},
              TimeJson(peaks.live.at));
}

Json PeakJson(const DeviceSummary& device) {
  return With(PeaksJson(device.peaks), {{"driver_bytes", device.driver.bytes},
                                        {"managed_bytes", device.managed.bytes},
                                        {"pinned_host_bytes", device.pinned_host.bytes},
                                        {"imported_bytes", device.imported.bytes},
                                        {"device", device.ordinal}});
}

Json PoolJson(const PoolStats& pool) {
  return With({{"name", NameOf(pool.framework)}, {"borrowed_bytes", pool.stats.borrowed}},
              PoolStatsJson(pool.stats));
}

Json PoolSummaryJson(const PoolSummary& pool) {
  return {{"name", NameOf(pool.framework)},
          {"peak", PeaksJson(pool.peaks)},
          {"end", PoolJson({pool.framework, pool.pool_index, pool.at_end})}};
}

Json LibraryJson(const AllocationGroup& group) {
  return With({{"library", group.name}, {"bytes", group.bytes}, {"blocks", group.blocks}},
              SiteJson(group.site));
}

Json OtherProcessJson(const OtherProcess& other_process) {
  return {{"pid", other_process.pid},
          {"program", UnlessEmpty(other_process.program)},
          {"bytes", other_process.bytes},
          {"same_job", other_process.is_same_job},
          {"rank", OrNull(other_process.rank)}};
}

Json LedgerJson(const DeviceLedger& ledger, const std::vector<OtherProcess>& processes) {
  const Json device = {{"total_bytes", OrNull(ledger.total)},
                       {"free_bytes", OrNull(ledger.free)},
                       {"other_processes_bytes", OrNull(ledger.other_processes)},
                       {"other_processes", ArrayOf(processes, OtherProcessJson)},
                       {"nvml_bytes", OrNull(ledger.nvml)},
                       {"unattributed_bytes", OrNull(ledger.unattributed)}};
  return With(With(device, ledger.stats ? StatsJson(*ledger.stats) : Unknown(StatsJson({}))),
              {{"live_bytes", OrNull(ledger.live)},
               {"cached_bytes", OrNull(ledger.cached)},
               {"reserved_bytes", OrNull(ledger.reserved)},
               {"limit_bytes", OrNull(ledger.limit)}});
}

Json SampleJson(std::optional<uint64_t> total, const DeviceUsage& sample) {
  return With(TimeJson(sample.at),
              LedgerJson(LedgerOf(total, sample.free, sample, sample.stats), sample.listed));
}

Json DeviceJson(const DeviceSummary& device) {
  return {{"device", device.ordinal},
          {"name", device.name},
          {"total_bytes", OrNull(device.total_bytes)},
          {"pool_seen", !device.pools.empty()},
          {"segments_without_driver_event_bytes", device.most_unbacked},
          {"peak", PeakJson(device)},
          {"end", StatsJson(device.at_end)},
          {"pools", ArrayOf(device.pools, PoolSummaryJson)},
          {"last_sample", device.latest ? SampleJson(device.total_bytes, *device.latest) : Json()}};
}

Json FailureJson(const Failure& failure, const Diagnosis& diagnosis) {
  const FailureState& state = failure.state;
  const Json ledger = With(LedgerJson(failure.ledger, state.usage.listed),
                           {{"pools", ArrayOf(failure.pools, PoolJson)},
                            {"outside_pools", ArrayOf(failure.outside_pools, LibraryJson)}});
  const Json json = {
      {"requested_bytes", OrNull(failure.requested)},
      {"device", OrNull(failure.device)},
      {"pid", UnlessZero(diagnosis.process.pid())},
      {"rank", OrNull(diagnosis.rank)},
      {"fatal",
       failure.outcome == Outcome::kUnknown ? Json() : Json(failure.outcome == Outcome::kFatal)},
      {"outcome", NameOf(failure.outcome)},
      {"refused_by", failure.api},
      {"step", failure.step ? Json(static_cast<int64_t>(*failure.step)) : Json()},
      {"phase", UnlessEmpty(failure.phase)},
      {"activity", UnlessEmpty(std::string(NameOf(failure.activity)))},
      {"loop_step", OrNull(failure.loop_step)},
      {"categories", OrNull(failure.categories, CategoriesJson)},
      {"short_by_bytes", OrNull(diagnosis.shortfall)},
      {"largest_hole_bytes", OrNull(failure.largest_hole)},
      {"ledger", ledger},
      {"ledger_at_pool_start",
       state.pool_init && failure.at ? SampleJson(state.total, state.pool_init->usage) : Json()}};
  return With(With(json, TimeJson(failure.at)), SiteJson(failure.site));
}

Json BlockJson(const Block& block) {
  return With({{"address", block.address}, {"bytes", block.bytes}}, TimeJson(block.allocated));
}

Json BlockersJson(const BlockingGroup& group) {
  // A log's dump can list more blocks than are worth the memory. The group keeps its totals.
  const size_t most = group.blocks.front().allocated ? group.blocks.size() : kMaxBlocksOfDump;
  return With({{"stranded_bytes", group.unusable_bytes},
               {"bytes", group.bytes},
               {"blocks", ArrayOf(group.blocks | std::views::take(most), BlockJson)}},
              SiteJson(group.site));
}

Json FragmentationJson(const Fragmentation& fragmentation) {
  const BlockingGroup& worst = fragmentation.blockers.front();
  const size_t most =
      worst.blocks.front().allocated ? fragmentation.blockers.size() : kMaxGroupsOfDump;
  return With(With(BlockJson(worst.blocks.front()), SiteJson(worst.site)),
              {{"last_fit", OrNull(fragmentation.last_fit, TimeJson)},
               {"pins", ArrayOf(fragmentation.blockers | std::views::take(most), BlockersJson)}});
}

Json CauseJson(const Cause& cause) {
  return {{"kind", NameOf(cause.kind)}, {"bytes", OrNull(cause.bytes)}};
}

Json SpikeJson(const Spike& spike) {
  return {{"step", spike.step},
          {"live_bytes", spike.bytes},
          {"usual_live_bytes", spike.usual_bytes},
          {"shape", OrNull(spike.tensor, &TensorType::shape)},
          {"usual_shape", OrNull(spike.usual_tensor, &TensorType::shape)}};
}

Json NeedsJson(const Needs& needs) {
  constexpr std::array kBases = {"request", "earlier_step", "layers", "cache"};
  return {{"at_least_bytes", needs.at_least},
          {"likely_bytes", OrNull(needs.likely)},
          {"basis", kBases.at(needs.basis)},
          {"keeps_growing", needs.keeps_growing}};
}

Json ExceptionJson(const proto::Exception& exception) {
  return {{"type", exception.type()}, {"reads_as_oom", exception.reads_as_oom()}};
}

Json GcFreedJson(const GcFreed& gc_freed) {
  return With({{"bytes", gc_freed.bytes}, {"collections", gc_freed.collections}},
              SiteJson(gc_freed.site));
}

Json RanksJson(const Ranks& ranks) {
  const auto difference = [](const Ranks::Difference& each) {
    return Json{{"needed_bytes", each.bytes},
                {"usual_bytes", each.usual_bytes},
                {"user_frame", each.line ? OrNull(each.line->site.user, FrameJson) : Json()},
                {"line_bytes", each.line ? Json(each.line->bytes) : Json()},
                {"usual_line_bytes", each.line ? Json(each.usual_line_bytes) : Json()}};
  };
  const auto foreign = [](const Ranks::ForeignRank& each) {
    return Json{{"rank", each.rank},     {"host", each.host},
                {"device", each.device}, {"owner_rank", each.owner},
                {"bytes", each.bytes},   {"user_frame", OrNull(each.line, FrameJson)}};
  };
  return {{"count", ranks.count},
          {"hosts", ranks.hosts},
          {"restarts", ranks.restarts},
          {"difference", OrNull(ranks.difference, difference)},
          {"on_other_gpus", ArrayOf(ranks.foreign_ranks, foreign)},
          {"also_ran_out", ranks.also_ran_out},
          {"died_in_wake", ranks.secondary_failures},
          {"untraced", ranks.untraced}};
}

Json CuptiJson(const Diagnosis& diagnosis) {
  const auto gap = std::ranges::find(diagnosis.gaps, proto::Gap::CUPTI, &proto::Gap::what);
  return gap == diagnosis.gaps.end() ? Json() : Json(gap->reason());
}

Json CountsJson(const FailureCounts& counts) {
  return {{"absorbed", counts.absorbed},
          {"expected", counts.expected},
          {"survived", counts.survived},
          {"fatal", counts.fatal},
          {"unknown", counts.unknown}};
}

Json LogJson(const Diagnosis& diagnosis, const logs::LogFacts& log) {
  const Lines reasons = diagnosis.failure ? ReasonLines(diagnosis, *diagnosis.failure) : Lines();
  Json holes;
  if (log.failure && log.failure->dump.is_whole) {
    const auto is_hole = [](const logs::Chunk& chunk) { return !chunk.in_use; };
    holes = ArrayOf(
        log.failure->dump.chunks | std::views::filter(is_hole) | std::views::take(kMaxHolesOfDump),
        [](const logs::Chunk& hole) {
          return Json{{"address", hole.address}, {"bytes", hole.size}};
        });
  }
  return {{"quote", log.failure ? Json(log.failure->quote)
                    : log.error ? Json(log.error->quote)
                                : OrNull(log.fallback, &logs::Fallback::quote)},
          {"reasons", ArrayOf(reasons, [](const Line& line) { return line.text(); })},
          {"failures", CountsJson(diagnosis.failures)},
          {"holes", holes},
          {"command", CommandToRecord(log)}};
}

Json MainPeakJson(const Diagnosis& lead) {
  const logs::LoggedFailure* logged = lead.logged_failure();
  const Json figures =
      lead.main_device ? PeakJson(*lead.main_device)
      : lead.log ? With(Unknown(PeakJson({})),
                        {{"live_bytes", logged != nullptr ? OrNull(logged->peak_live) : Json()}})
                 : With(PeakJson({}), {{"device", nullptr}});
  return With(figures, {{"owners", ArrayOf(lead.at_peak.lines, GroupJson)},
                        {"phase", UnlessEmpty(lead.at_peak.phase)},
                        {"categories", lead.log ? Json() : CategoriesJson(lead.at_peak.categories)},
                        {"outside_pools", ArrayOf(lead.at_peak.outside_pools, LibraryJson)}});
}

Json ProcessJson(const Diagnosis& diagnosis) {
  const proto::Ending ending = diagnosis.ending.value_or(proto::Ending());
  Json versions = Json::object();
  for (const proto::Component& each : diagnosis.components) versions[each.name()] = each.version();

  return {{"trace", diagnosis.path},
          {"program", diagnosis.process.program()},
          {"host", diagnosis.process.host()},
          {"pid", UnlessZero(diagnosis.process.pid())},
          {"rank", OrNull(diagnosis.rank)},
          {"restart", diagnosis.restart},
          {"exit_code", ending.has_exit_code() ? Json(ending.exit_code()) : Json()},
          {"signal", ending.has_signal() ? Json(ending.signal()) : Json()},
          {"exception", OrNull(diagnosis.exception, ExceptionJson)},
          {"oom_killed_pid", UnlessZero(ending.host_oom().victim())},
          {"versions", versions},
          {"coverage", NameOf(diagnosis.coverage)},
          {"events", diagnosis.events},
          {"dropped_events", diagnosis.dropped_events},
          {"lost_events", diagnosis.lost_events},
          {"causes", ArrayOf(diagnosis.causes, CauseJson)},
          {"failures", CountsJson(diagnosis.failures)},
          {"devices", ArrayOf(diagnosis.devices, DeviceJson)},
          {"cupti_off_because", CuptiJson(diagnosis)},
          {"notes", Notes(diagnosis)}};
}

}  // namespace

std::string RenderJson(const Answer& answer) {
  const Diagnosis& lead = answer.processes.front();
  Json json = {
      {"causes", ArrayOf(lead.causes, CauseJson)},
      {"failure", lead.failure ? FailureJson(*lead.failure, lead) : Json()},
      {"needs", OrNull(lead.needs, NeedsJson)},
      {"peak", MainPeakJson(lead)},
      {"fragmentation_point", OrNull(lead.fragmentation, FragmentationJson)},
      {"steps", OrNull(lead.trends.step_count)},
      {"leak", OrNull(lead.trends.leak, LeakJson)},
      {"held_by", ArrayOf(lead.held_by, HeldGroupJson)},
      {"spike", OrNull(lead.trends.spike, SpikeJson)},
      {"garbage", OrNull(lead.trends.gc_freed, GcFreedJson)},
      {"fixes", ArrayOf(lead.fixes, FixJson)},
      {"ranks", OrNull(answer.ranks, RanksJson)},
      {"notes", Notes(lead)},
      {"processes", lead.log ? Json::array() : ArrayOf(answer.processes, ProcessJson)},
  };
  if (lead.log) json["log"] = LogJson(lead, *lead.log);
  return Dump(json);
}

}  // namespace vramtrace
