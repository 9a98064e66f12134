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

void SetLedger(const logs::Answer& answer, const logs::Report& report, const Evidence& evidence,
               Json& ledger) {
  const bool has_sample = report.total && report.free;
  const bool has_pool = report.live && report.reserved;
  const uint64_t others = evidence.occupancy.others;
  ForgetNumbers(ledger);
  ledger.update({
      {"total_bytes", OrNull(report.total)},
      {"free_bytes", OrNull(report.free)},
      {"other_processes_bytes", others != 0 || (has_sample && report.own) ? Json(others) : Json()},
      {"nvml_bytes", report.on_host ? Json() : OrNull(report.own)},
      {"unattributed_bytes",
       has_sample && !answer.partial.lacks_pool ? OrNull(evidence.unattributed()) : Json()},
      {"live_bytes", OrNull(report.live)},
      {"cached_bytes", has_pool ? Json(evidence.figures.cached()) : Json()},
      {"reserved_bytes", OrNull(report.reserved)},
      {"limit_bytes", report.compiler_budget ? Json() : OrNull(report.limit)},
  });
}

// A dump can list more than is worth the memory. Each group keeps its totals.
Diagnosis WithFewerPins(Diagnosis diagnosis) {
  constexpr size_t kMaxGroups = 20;
  constexpr size_t kMaxBlocks = 500;
  if (!diagnosis.fragmentation) return diagnosis;
  std::vector<PinGroup>& pins = diagnosis.fragmentation->pins;
  pins.resize(std::min(pins.size(), kMaxGroups));
  for (PinGroup& group : pins) group.blocks.resize(std::min(group.blocks.size(), kMaxBlocks));
  return diagnosis;
}

Json HolesJson(const logs::Report& report) {
  Json holes = Json::array();
  for (const logs::Chunk& chunk : report.chunks) {
    constexpr size_t kMaxHoles = 10'000;
    if (chunk.in_use || holes.size() == kMaxHoles) continue;
    holes.push_back({{"address", chunk.address}, {"bytes", chunk.size}});
  }
  return holes;
}

}  // namespace

std::string RenderLogJson(const logs::Answer& answer) {
  const logs::Findings& findings = answer.findings;
  const Diagnosis diagnosis = WithFewerPins(answer.diagnosis);
  Json json = Json::parse(RenderJson({&diagnosis, 1}));
  ForgetMoments(json);
  ForgetNumbers(json["peak"]);
  json["peak"]["categories"] = nullptr;
  json["notes"] = LogCaveats(answer);
  json["log"] = {{"quote", findings.error ? Json(findings.error->quote) : Json()},
                 {"reasons", Json::array()},
                 {"failures", json["processes"][0]["failures"]},
                 {"holes", nullptr},
                 {"command", answer.command}};
  json["processes"] = Json::array();
  if (findings.lead && answer.diagnosis.failure) {
    const logs::Report& report = *findings.lead;
    Json& failure = json["failure"];
    failure["device"] = OrNull(report.device);
    failure["ledger_at_pool_start"] = failure["categories"] = nullptr;
    if (!answer.map) failure["largest_hole_bytes"] = nullptr;
    SetLedger(answer, report, answer.diagnosis.failure->evidence, failure["ledger"]);
    json["peak"]["live_bytes"] = OrNull(report.peak_live);
    json["log"]["quote"] = report.quote;
    json["log"]["reasons"] = LogReasons(answer, report, *answer.diagnosis.failure);
    if (answer.map) json["log"]["holes"] = HolesJson(report);
  }
  return Dump(json);
}

}  // namespace vramtrace
