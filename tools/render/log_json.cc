#include "tools/render/log_json.h"

#include <algorithm>

#include "tools/render/json.h"
#include "tools/render/json_parts.h"
#include "tools/render/log_reasons.h"
#include "tools/render/log_text.h"

namespace vramtrace {
namespace {

// A trace's zeros are measurements. Here they would be claims.
void ForgetNumbers(Json& object) {
  for (Json& value : object) {
    if (value.is_number()) value = nullptr;
  }
}

void ForgetMoments(Json& json) {
  if (!json.is_structured()) return;
  if (json.contains("time_us")) json["event"] = json["time_us"] = nullptr;
  for (Json& inner : json) ForgetMoments(inner);
}

void SetLedger(const logs::Answer& answer, const logs::ParsedOom& oom, const FailureState& state,
               Json& ledger) {
  const bool has_sample = oom.total && oom.free;
  const bool has_pool = oom.live && oom.reserved;
  const uint64_t others = state.usage.others;
  ForgetNumbers(ledger);
  ledger.update({
      {"total_bytes", OrNull(oom.total)},
      {"free_bytes", OrNull(oom.free)},
      {"other_processes_bytes", others != 0 || (has_sample && oom.own) ? Json(others) : Json()},
      {"nvml_bytes", oom.on_host ? Json() : OrNull(oom.own)},
      {"unattributed_bytes",
       has_sample && !answer.partial.lacks_pool ? OrNull(state.unattributed()) : Json()},
      {"live_bytes", OrNull(oom.live)},
      {"cached_bytes", has_pool ? Json(state.stats.cached()) : Json()},
      {"reserved_bytes", OrNull(oom.reserved)},
      {"limit_bytes", oom.compiler_budget ? Json() : OrNull(oom.limit)},
  });
}

// A dump can list more than is worth the memory. Each group keeps its totals.
Diagnosis WithFewerPins(Diagnosis diagnosis) {
  constexpr size_t kMaxGroups = 20;
  constexpr size_t kMaxBlocks = 500;
  if (!diagnosis.fragmentation) return diagnosis;
  std::vector<BlockingGroup>& blockers = diagnosis.fragmentation->blockers;
  blockers.resize(std::min(blockers.size(), kMaxGroups));
  for (BlockingGroup& group : blockers) group.blocks.resize(std::min(group.blocks.size(), kMaxBlocks));
  return diagnosis;
}

Json HolesJson(const logs::ParsedOom& oom) {
  Json holes = Json::array();
  for (const logs::Chunk& chunk : oom.chunks) {
    constexpr size_t kMaxHoles = 10'000;
    if (chunk.in_use || holes.size() == kMaxHoles) continue;
    holes.push_back({{"address", chunk.address}, {"bytes", chunk.size}});
  }
  return holes;
}

}  // namespace

std::string RenderLogJson(const logs::Answer& answer) {
  const logs::LogFacts& facts = answer.facts;
  const Diagnosis diagnosis = WithFewerPins(answer.diagnosis);
  Json json = Json::parse(RenderJson({&diagnosis, 1}));
  ForgetMoments(json);
  ForgetNumbers(json["peak"]);
  json["peak"]["categories"] = nullptr;
  json["notes"] = LogCaveats(answer);
  json["log"] = {{"quote", facts.error ? Json(facts.error->quote) : Json()},
                 {"reasons", Json::array()},
                 {"failures", json["processes"][0]["failures"]},
                 {"holes", nullptr},
                 {"command", answer.command}};
  json["processes"] = Json::array();
  if (facts.lead && answer.diagnosis.failure) {
    const logs::ParsedOom& oom = *facts.lead;
    Json& failure = json["failure"];
    failure["device"] = OrNull(oom.device);
    failure["ledger_at_pool_start"] = failure["categories"] = nullptr;
    if (!answer.map) failure["largest_hole_bytes"] = nullptr;
    SetLedger(answer, oom, answer.diagnosis.failure->state, failure["ledger"]);
    json["peak"]["live_bytes"] = OrNull(oom.peak_live);
    json["log"]["quote"] = oom.quote;
    json["log"]["reasons"] = LogReasons(answer, oom, *answer.diagnosis.failure);
    if (answer.map) json["log"]["holes"] = HolesJson(oom);
  }
  return Dump(json);
}

}  // namespace vramtrace
