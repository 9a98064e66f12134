#include "tools/render/json.h"

#include "tools/render/json_parts.h"
#include "tools/render/format.h"

namespace vramtrace {
namespace {

Json PoolFiguresJson(const Figures& figures) {
  return {{"live_bytes", figures.live},
          {"rounding_bytes", figures.rounding},
          {"cached_bytes", figures.cached()},
          {"reserved_bytes", figures.reserved},
          {"awaiting_stream_bytes", figures.awaiting_stream},
          {"allocated_bytes", figures.allocated()},
          {"limit_bytes", OrNull(figures.limit)},
          {"unmapped_bytes", figures.unmapped}};
}

Json FiguresJson(const Figures& figures) {
  return With(PoolFiguresJson(figures), {{"outside_pools_bytes", figures.outside_pools()},
                                         {"driver_bytes", figures.driver},
                                         {"driver_rounding_bytes", figures.driver_rounding},
                                         {"managed_bytes", figures.managed},
                                         {"pinned_host_bytes", figures.pinned_host},
                                         {"imported_bytes", figures.imported}});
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

Json PoolJson(const PoolFigures& pool) {
  return With({{"name", NameOf(pool.framework)}, {"borrowed_bytes", pool.figures.borrowed}},
              PoolFiguresJson(pool.figures));
}

Json PoolSummaryJson(const PoolSummary& pool) {
  return {{"name", NameOf(pool.framework)},
          {"peak", PeaksJson(pool.peaks)},
          {"end", PoolJson({pool.framework, pool.book, pool.at_end})}};
}

Json HolderJson(const Holder& holder) {
  return With({{"library", holder.library}, {"bytes", holder.bytes}, {"blocks", holder.blocks}},
              SiteJson(holder.site));
}

Json NeighbourJson(const Neighbour& neighbour) {
  return {{"pid", neighbour.pid},
          {"program", UnlessEmpty(neighbour.program)},
          {"bytes", neighbour.bytes},
          {"same_job", neighbour.is_same_job},
          {"rank", OrNull(neighbour.rank)}};
}

Json LedgerJson(std::optional<uint64_t> total, std::optional<uint64_t> free,
                const Occupancy& occupancy, const Figures& figures) {
  return With(
      {{"total_bytes", OrNull(total)},
       {"free_bytes", OrNull(free)},
       {"other_processes_bytes", occupancy.others},
       {"other_processes", ArrayOf(occupancy.listed, NeighbourJson)},
       {"nvml_bytes", occupancy.own_pid != 0 ? OrNull(occupancy.own) : Json()},
       {"unattributed_bytes",
        total && free ? Json(Unattributed(*total, *free, occupancy.others, figures)) : Json()}},
      FiguresJson(figures));
}

Json SampleJson(std::optional<uint64_t> total, const Occupancy& sample) {
  return With(MomentJson(sample.at), LedgerJson(total, sample.free, sample, sample.figures));
}

Json DeviceJson(const DeviceSummary& device) {
  return {{"device", device.ordinal},
          {"name", device.name},
          {"total_bytes", OrNull(device.total_bytes)},
          {"pool_seen", !device.pools.empty()},
          {"segments_without_driver_event_bytes", device.most_unbacked},
          {"peak", PeakJson(device)},
          {"end", FiguresJson(device.at_end)},
          {"pools", ArrayOf(device.pools, PoolSummaryJson)},
          {"last_sample", device.latest ? SampleJson(device.total_bytes, *device.latest) : Json()}};
}

Json CompositionJson(const Composition& composition) {
  Json json = Json::object();
  for (size_t i = 0; i < Composition::kSize; ++i) {
    json[std::string(NameOf(static_cast<Category>(i))) + "_bytes"] = composition.bytes[i];
  }
  return json;
}

Json FailureJson(const Failure& failure, const Diagnosis& diagnosis) {
  const Evidence& evidence = failure.evidence;
  const Json ledger =
      With(LedgerJson(evidence.total, evidence.free, evidence.occupancy, evidence.device),
           {{"pools", ArrayOf(failure.pools, PoolJson)},
            {"outside_pools", ArrayOf(failure.holders, HolderJson)}});
  const Json json = {
      {"requested_bytes", UnlessZero(evidence.request)},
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
      {"categories", CompositionJson(failure.composition)},
      {"short_by_bytes", HasShortfall(diagnosis) ? OrNull(diagnosis.trials.shortfall) : Json()},
      {"largest_hole_bytes", failure.largest_hole},
      {"ledger", ledger},
      {"ledger_at_pool_start",
       evidence.sizing ? SampleJson(evidence.total, evidence.sizing->occupancy) : Json()}};
  return With(With(json, MomentJson(failure.at)), SiteJson(failure.site));
}

Json BlockJson(const Block& block) {
  return With({{"address", block.address}, {"bytes", block.bytes}}, MomentJson(block.allocated));
}

Json PinsJson(const PinGroup& pins) {
  return With({{"stranded_bytes", pins.stranded_bytes},
               {"bytes", pins.bytes},
               {"blocks", ArrayOf(pins.blocks, BlockJson)}},
              SiteJson(pins.site));
}

Json FragmentationJson(const Fragmentation& fragmentation) {
  const PinGroup& worst = fragmentation.pins.front();
  return With(With(BlockJson(worst.blocks.front()), SiteJson(worst.site)),
              {{"last_fit", OrNull(fragmentation.last_fit, MomentJson)},
               {"pins", ArrayOf(fragmentation.pins, PinsJson)}});
}

Json CauseJson(const Cause& cause) {
  return {{"kind", NameOf(cause.kind)}, {"bytes", OrNull(cause.bytes)}};
}

Json FixJson(const Fix& fix) {
  return {{"change", fix.change},
          {"verified_by_replay", fix.is_checked()},
          {"unchecked_because", DoubtJson(fix.doubt)},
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

Json GarbageJson(const Garbage& garbage) {
  return With({{"bytes", garbage.bytes}, {"collections", garbage.collections}},
              SiteJson(garbage.site));
}

Json RanksJson(const Ranks& ranks) {
  const auto difference = [](const Ranks::Difference& each) {
    return Json{{"needed_bytes", each.bytes},
                {"usual_bytes", each.usual_bytes},
                {"user_frame", each.line ? FrameJson(each.line->line) : Json()},
                {"line_bytes", each.line ? Json(each.line->bytes) : Json()},
                {"usual_line_bytes", each.line ? Json(each.usual_line_bytes) : Json()}};
  };
  const auto guest = [](const Ranks::Guest& each) {
    return Json{{"rank", each.rank},     {"host", each.host},
                {"device", each.device}, {"owner_rank", each.owner},
                {"bytes", each.bytes},   {"user_frame", OrNull(each.line, FrameJson)}};
  };
  return {{"count", ranks.count},
          {"hosts", ranks.hosts},
          {"restarts", ranks.restarts},
          {"difference", OrNull(ranks.difference, difference)},
          {"on_other_gpus", ArrayOf(ranks.guests, guest)},
          {"also_ran_out", ranks.also_ran_out},
          {"died_in_wake", ranks.died_in_wake},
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
          {"notes", Caveats(diagnosis)}};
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
                           {"categories", CompositionJson(lead.peak_composition)},
                           {"outside_pools", ArrayOf(lead.peak_holders, HolderJson)}})},
      {"fragmentation_point", OrNull(lead.fragmentation, FragmentationJson)},
      {"steps", UnlessZero(lead.step_count)},
      {"leak", OrNull(lead.leak, LeakJson)},
      {"spike", OrNull(lead.spike, SpikeJson)},
      {"garbage", OrNull(lead.garbage, GarbageJson)},
      {"fixes", ArrayOf(lead.fixes, FixJson)},
      {"ranks", OrNull(lead.ranks, RanksJson)},
      {"notes", Caveats(lead)},
      {"processes", ArrayOf(processes, ProcessJson)},
  };
  return Dump(answer);
}

}  // namespace vramtrace
