#include "tools/render/json.h"

#include "tools/render/json_parts.h"
#include "tools/render/format.h"

namespace vramtrace {
namespace {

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
              MomentJson(peaks.live.at));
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

Json HolderJson(const Holder& group) {
  return With({{"library", group.library}, {"bytes", group.bytes}, {"blocks", group.blocks}},
              SiteJson(group.site));
}

Json OtherProcessJson(const OtherProcess& other_process) {
  return {{"pid", other_process.pid},
          {"program", UnlessEmpty(other_process.program)},
          {"bytes", other_process.bytes},
          {"same_job", other_process.is_same_job},
          {"rank", OrNull(other_process.rank)}};
}

Json LedgerJson(std::optional<uint64_t> total, std::optional<uint64_t> free,
                const DeviceUsage& usage, const MemoryStats& stats) {
  return With(
      {{"total_bytes", OrNull(total)},
       {"free_bytes", OrNull(free)},
       {"other_processes_bytes", usage.others},
       {"other_processes", ArrayOf(usage.listed, OtherProcessJson)},
       {"nvml_bytes", usage.own_pid != 0 ? OrNull(usage.own) : Json()},
       {"unattributed_bytes",
        total && free ? Json(Unattributed(*total, *free, usage.others, stats)) : Json()}},
      StatsJson(stats));
}

Json SampleJson(std::optional<uint64_t> total, const DeviceUsage& sample) {
  return With(MomentJson(sample.at), LedgerJson(total, sample.free, sample, sample.stats));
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

Json CategoriesJson(const CategoryTotals& categories) {
  Json json = Json::object();
  for (size_t i = 0; i < CategoryTotals::kSize; ++i) {
    json[std::string(NameOf(static_cast<Category>(i))) + "_bytes"] = categories.bytes[i];
  }
  return json;
}

Json FailureJson(const Failure& failure, const Diagnosis& diagnosis) {
  const FailureState& state = failure.state;
  const Json ledger =
      With(LedgerJson(state.total, state.free, state.usage, state.device),
           {{"pools", ArrayOf(failure.pools, PoolJson)},
            {"outside_pools", ArrayOf(failure.outside_pools, HolderJson)}});
  const Json json = {
      {"requested_bytes", UnlessZero(state.request)},
      {"device", failure.device},
      {"pid", UnlessZero(diagnosis.process.pid())},
      {"rank", OrNull(diagnosis.rank)},
      {"fatal",
       failure.outcome == Outcome::kUnknown ? Json() : Json(failure.outcome == Outcome::kFatal)},
      {"outcome", NameOf(failure.outcome)},
      {"refused_by", failure.api},
      {"step", failure.step ? Json(static_cast<int64_t>(*failure.step)) : Json()},
      {"phase", UnlessEmpty(failure.phase)},
      {"loop_step", OrNull(failure.loop_step)},
      {"categories", CategoriesJson(failure.categories)},
      {"short_by_bytes", HasShortfall(diagnosis) ? OrNull(diagnosis.configs.shortfall) : Json()},
      {"largest_hole_bytes", failure.largest_hole},
      {"ledger", ledger},
      {"ledger_at_pool_start",
       state.pool_init ? SampleJson(state.total, state.pool_init->usage) : Json()}};
  return With(With(json, MomentJson(failure.at)), SiteJson(failure.site));
}

Json BlockJson(const Block& block) {
  return With({{"address", block.address}, {"bytes", block.bytes}}, MomentJson(block.allocated));
}

Json PinsJson(const BlockingGroup& blockers) {
  return With({{"stranded_bytes", blockers.unusable_bytes},
               {"bytes", blockers.bytes},
               {"blocks", ArrayOf(blockers.blocks, BlockJson)}},
              SiteJson(blockers.site));
}

Json FragmentationJson(const Fragmentation& fragmentation) {
  const BlockingGroup& worst = fragmentation.blockers.front();
  return With(With(BlockJson(worst.blocks.front()), SiteJson(worst.site)),
              {{"last_fit", OrNull(fragmentation.last_fit, MomentJson)},
               {"pins", ArrayOf(fragmentation.blockers, PinsJson)}});
}

Json CauseJson(const Cause& cause) {
  return {{"kind", NameOf(cause.kind)}, {"bytes", OrNull(cause.bytes)}};
}

Json FixJson(const Fix& fix) {
  return {{"change", fix.change},
          {"verified_by_replay", fix.is_checked()},
          {"unchecked_because", UnverifiedJson(fix.unverified)},
          {"room_left_bytes", OrNull(fix.room_left)},
          {"estimated_saving_bytes", OrNull(fix.saving)}};
}

Json LeakJson(const Leak& leak) {
  const auto line = [](const LeakingLine& each) {
    return With({{"bytes", each.bytes}, {"bytes_per_step", each.bytes_per_step}},
                SiteJson(each.site));
  };
  return {{"bytes", leak.bytes},
          {"bytes_per_step", leak.bytes_per_step},
          {"runs_out_at_step", OrNull(leak.runs_out_at_step)},
          {"lines", ArrayOf(leak.lines, line)}};
}

Json SpikeJson(const Spike& spike) {
  return {
      {"step", spike.step}, {"live_bytes", spike.bytes}, {"usual_live_bytes", spike.usual_bytes}};
}

Json GcFreedJson(const GcFreed& gc_freed) {
  return With({{"bytes", gc_freed.bytes}, {"collections", gc_freed.collections}},
              SiteJson(gc_freed.site));
}

Json RanksJson(const Ranks& ranks) {
  const auto difference = [](const Ranks::Difference& each) {
    return Json{{"needed_bytes", each.bytes},
                {"usual_bytes", each.usual_bytes},
                {"user_frame", each.line ? FrameJson(each.line->line) : Json()},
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

Json ProcessJson(const Diagnosis& diagnosis) {
  const proto::Ending ending = diagnosis.ending.value_or(proto::Ending());
  Json versions = Json::object();
  for (const proto::Component& each : diagnosis.components) versions[each.name()] = each.version();
  const FailureCounts& counts = diagnosis.failures;
  return {{"trace", diagnosis.path},
          {"program", diagnosis.process.program()},
          {"host", diagnosis.process.host()},
          {"pid", UnlessZero(diagnosis.process.pid())},
          {"rank", OrNull(diagnosis.rank)},
          {"restart", diagnosis.restart},
          {"exit_code", ending.has_exit_code() ? Json(ending.exit_code()) : Json()},
          {"signal", ending.has_signal() ? Json(ending.signal()) : Json()},
          {"oom_killed_pid", UnlessZero(ending.host_oom().victim())},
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
          {"cupti_off_because", CuptiJson(diagnosis)},
          {"notes", Notes(diagnosis)}};
}

}  // namespace

std::string RenderJson(std::span<const Diagnosis> processes) {
  const Diagnosis& lead = processes.front();
  const Json peak = lead.peak ? PeakJson(*lead.peak) : With(PeakJson({}), {{"device", nullptr}});
  const Json answer = {
      {"causes", ArrayOf(lead.causes, CauseJson)},
      {"failure", lead.failure ? FailureJson(*lead.failure, lead) : Json()},
      {"peak", With(peak, {{"owners", ArrayOf(lead.peak_owners, OwnerJson)},
                           {"phase", UnlessEmpty(lead.peak_phase)},
                           {"categories", CategoriesJson(lead.peak_composition)},
                           {"outside_pools", ArrayOf(lead.peak_holders, HolderJson)}})},
      {"fragmentation_point", OrNull(lead.fragmentation, FragmentationJson)},
      {"steps", UnlessZero(lead.step_count)},
      {"leak", OrNull(lead.leak, LeakJson)},
      {"spike", OrNull(lead.spike, SpikeJson)},
      {"garbage", OrNull(lead.gc_freed, GcFreedJson)},
      {"fixes", ArrayOf(lead.fixes, FixJson)},
      {"ranks", OrNull(lead.ranks, RanksJson)},
      {"notes", Notes(lead)},
      {"processes", ArrayOf(processes, ProcessJson)},
  };
  return Dump(answer);
}

}  // namespace vramtrace
