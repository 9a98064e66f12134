#include "tools/import/log/log_analysis.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tools/replay/allocator_config.h"
#include "tools/diagnose/fixes.h"
#include "tools/import/log/logged_state.h"
#include "tools/allocators/frameworks.h"

namespace vramtrace::logs {
namespace {

using Changes = std::vector<std::string>;

// With no failure in it, a log shows that there was none only if it shows what happened instead.
CauseKind WithoutFailure(const LogFacts& facts) {
  using Kind = OtherError::Kind;
  const bool is_other_error = facts.error && (facts.error->kind == Kind::kException ||
                                                 facts.error->kind == Kind::kMessage);
  const bool has_only_warnings = !facts.error && facts.counts.absorbed != 0;
  return (is_other_error || has_only_warnings) && !facts.ends_in_traceback
             ? CauseKind::kNoGpuOom
             : CauseKind::kUndetermined;
}

std::string CommandFor(const LogFacts& facts) {
  const std::string& script = facts.script;
  if (facts.is_notebook) return "vramtrace run jupyter lab";
  if (!script.empty()) {
    const bool is_plain = std::ranges::all_of(script, [](char c) {
      return absl::ascii_isalnum(c) || std::string_view("_-./:").find(c) != std::string_view::npos;
    });
    return absl::StrCat(
        "vramtrace run python ",
        is_plain ? script : absl::StrCat("'", absl::StrReplaceAll(script, {{"'", "'\\''"}}), "'"));
  }
  const std::string_view usual = facts.lead ? facts.lead->source->usual_command : "";
  return "vramtrace run " + std::string(usual.empty() ? "YOUR_COMMAND" : usual);
}

std::string Either(std::string_view own, std::string_view usual) {
  return std::string(own.empty() ? usual : own);
}

// A trace's fixes name lines and owners, which a log lacks. The others are the same.
Changes For(const Cause& cause, const ParsedOom& oom, const Diagnosis& diagnosis) {
  const LogSource& source = *oom.source;
  const FrameworkFacts facts = oom.pool ? FactsOf(*oom.pool) : FrameworkFacts{};
  switch (cause.kind) {
    case CauseKind::kFragmentation:
      return {oom.pool == proto::PYTORCH
                  ? ChoicesFor({}, proto::PYTORCH, {}, false, 0).front().change
                  : std::string(facts.to_avoid_holes)};
    case CauseKind::kLimit:
      return {Either(source.to_raise_limit,
                     (source.pool ? FactsOf(*source.pool) : facts).to_raise_limit)};
    case CauseKind::kCapacity:
      return {
          Either(source.to_need_less, "use a smaller batch, smaller inputs or a smaller model"),
          std::string(oom.pool == proto::JAX ? facts.to_raise_limit : "")};
    case CauseKind::kNonFramework:
      return {"look for a second framework or engine in this process, and make it take less"};
    case CauseKind::kHostOom:
      return {Either(source.to_need_less,
                     "keep less in RAM (fewer loader workers, a smaller cache), or get more")};
    case CauseKind::kUndetermined:
      return {std::string(source.to_need_less)};
    default:
      break;
  }
  Diagnosis alone = diagnosis;
  alone.causes = {cause};
  Changes changes;
  for (const Fix& fix : SuggestFixes(alone)) changes.push_back(fix.change);
  if (oom.wanted) changes.emplace_back(source.to_need_less);
  return changes;
}

CallSite SiteOf(const std::optional<proto::Frame>& line) {
  if (!line) return {};
  const ResolvedFrame place{.frame = *line, .short_path = line->file().substr(line->file().rfind('/') + 1)};
  CallSite site;
  site.stack = {place};
  site.user = place;
  return site;
}

void Explain(ParsedOom& oom, Answer& answer) {
  Diagnosis& diagnosis = answer.diagnosis;
  answer.map = AddressMap::Of(oom);
  const Reading reading =
      ReadEvidence(oom, answer.facts.devices[oom.device.value_or(0)], answer.map);
  answer.partial = reading.partial;
  answer.relies_on_table = reading.relies_on_table;
  diagnosis.rank = oom.label.rank;
  diagnosis.process.set_pid(oom.label.pid.value_or(0));
  diagnosis.causes = ClassifyOom(reading.state, reading.partial);
  if (oom.on_host) diagnosis.causes.front().bytes = oom.own;
  Failure& failure = diagnosis.failure.emplace(
      Failure{.at = {},
              .outcome = oom.outcome(),
              .device = oom.device.value_or(0),
              .api = oom.pool && !oom.source->pool ? NameOf(*oom.pool)
                                                          : std::string(oom.source->name),
              .site = SiteOf(oom.user_line),
              .state = reading.state,
              .pool = oom.pool});
  if (answer.map) {
    failure.largest_hole = answer.map->largest_hole;
    if (std::ranges::count(diagnosis.causes, CauseKind::kFragmentation, &Cause::kind) != 0) {
      diagnosis.fragmentation = PinsInDump(oom, reading.state);
    }
  }
  std::vector<Fix> fixes;
  for (const Cause& cause : diagnosis.causes) {
    for (const std::string& change : For(cause, oom, diagnosis)) {
      if (!change.empty() && std::ranges::count(fixes, change, &Fix::change) == 0) {
        fixes.push_back({change});
      }
    }
  }
  diagnosis.fixes = std::move(fixes);
}

}  // namespace

Answer Conclude(LogFacts facts) {
  Answer answer{.facts = std::move(facts), .diagnosis = {}};
  answer.command = CommandFor(answer.facts);
  answer.diagnosis.failures = answer.facts.counts;
  std::optional<ParsedOom>& lead = answer.facts.lead;
  // A pool that was refused goes on with less, so an exception that follows is the real error.
  const auto& error = answer.facts.error;
  if (lead && lead->is_retry && error && error->kind == OtherError::Kind::kException) lead.reset();
  if (lead) {
    Explain(*lead, answer);
  } else {
    answer.diagnosis.causes = {{WithoutFailure(answer.facts)}};
  }
  return answer;
}

}  // namespace vramtrace::logs
