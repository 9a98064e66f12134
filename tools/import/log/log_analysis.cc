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
CauseKind WithoutFailure(const Findings& findings) {
  using Kind = OtherError::Kind;
  const bool is_other_error = findings.error && (findings.error->kind == Kind::kException ||
                                                 findings.error->kind == Kind::kMessage);
  const bool has_only_warnings = !findings.error && findings.counts.absorbed != 0;
  return (is_other_error || has_only_warnings) && !findings.ends_in_traceback
             ? CauseKind::kNoGpuOom
             : CauseKind::kUndetermined;
}

std::string CommandFor(const Findings& findings) {
  const std::string& script = findings.script;
  if (findings.is_notebook) return "vramtrace run jupyter lab";
  if (!script.empty()) {
    const bool is_plain = std::ranges::all_of(script, [](char c) {
      return absl::ascii_isalnum(c) || std::string_view("_-./:").find(c) != std::string_view::npos;
    });
    return absl::StrCat(
        "vramtrace run python ",
        is_plain ? script : absl::StrCat("'", absl::StrReplaceAll(script, {{"'", "'\\''"}}), "'"));
  }
  const std::string_view usual = findings.lead ? findings.lead->library->usual_command : "";
  return "vramtrace run " + std::string(usual.empty() ? "YOUR_COMMAND" : usual);
}

std::string Either(std::string_view own, std::string_view usual) {
  return std::string(own.empty() ? usual : own);
}

// A trace's fixes name lines and owners, which a log lacks. The others are the same.
Changes For(const Cause& cause, const Report& report, const Diagnosis& diagnosis) {
  const Library& library = *report.library;
  const FrameworkFacts facts = report.pool ? FactsOf(*report.pool) : FrameworkFacts{};
  switch (cause.kind) {
    case CauseKind::kFragmentation:
      return {report.pool == proto::PYTORCH
                  ? ChoicesFor({}, proto::PYTORCH, {}, false, 0).front().change
                  : std::string(facts.to_avoid_holes)};
    case CauseKind::kLimit:
      return {Either(library.to_raise_limit,
                     (library.pool ? FactsOf(*library.pool) : facts).to_raise_limit)};
    case CauseKind::kCapacity:
      return {
          Either(library.to_need_less, "use a smaller batch, smaller inputs or a smaller model"),
          std::string(report.pool == proto::JAX ? facts.to_raise_limit : "")};
    case CauseKind::kNonFramework:
      return {"look for a second framework or engine in this process, and make it take less"};
    case CauseKind::kHostOom:
      return {Either(library.to_need_less,
                     "keep less in RAM (fewer loader workers, a smaller cache), or get more")};
    case CauseKind::kUndetermined:
      return {std::string(library.to_need_less)};
    default:
      break;
  }
  Diagnosis alone = diagnosis;
  alone.causes = {cause};
  Changes changes;
  for (const Fix& fix : SuggestFixes(alone)) changes.push_back(fix.change);
  if (report.wanted) changes.emplace_back(library.to_need_less);
  return changes;
}

Site SiteOf(const std::optional<proto::Frame>& line) {
  if (!line) return {};
  const Place place{.frame = *line, .short_path = line->file().substr(line->file().rfind('/') + 1)};
  Site site;
  site.stack = {place};
  site.user = place;
  return site;
}

void Explain(Report& report, Answer& answer) {
  Diagnosis& diagnosis = answer.diagnosis;
  answer.map = AddressMap::Of(report);
  const Reading reading =
      ReadEvidence(report, answer.findings.devices[report.device.value_or(0)], answer.map);
  answer.partial = reading.partial;
  answer.relies_on_table = reading.relies_on_table;
  diagnosis.rank = report.label.rank;
  diagnosis.process.set_pid(report.label.pid.value_or(0));
  diagnosis.causes = Judge(reading.evidence, reading.partial);
  if (report.on_host) diagnosis.causes.front().bytes = report.own;
  Failure& failure = diagnosis.failure.emplace(
      Failure{.at = {},
              .outcome = report.outcome(),
              .device = report.device.value_or(0),
              .api = report.pool && !report.library->pool ? NameOf(*report.pool)
                                                          : std::string(report.library->name),
              .site = SiteOf(report.user_line),
              .evidence = reading.evidence,
              .pool = report.pool});
  if (answer.map) {
    failure.largest_hole = answer.map->largest_hole;
    if (std::ranges::count(diagnosis.causes, CauseKind::kFragmentation, &Cause::kind) != 0) {
      diagnosis.fragmentation = PinsInDump(report, reading.evidence);
    }
  }
  std::vector<Fix> fixes;
  for (const Cause& cause : diagnosis.causes) {
    for (const std::string& change : For(cause, report, diagnosis)) {
      if (!change.empty() && std::ranges::count(fixes, change, &Fix::change) == 0) {
        fixes.push_back({change});
      }
    }
  }
  diagnosis.fixes = std::move(fixes);
}

}  // namespace

Answer Conclude(Findings findings) {
  Answer answer{.findings = std::move(findings), .diagnosis = {}};
  answer.command = CommandFor(answer.findings);
  answer.diagnosis.failures = answer.findings.counts;
  std::optional<Report>& lead = answer.findings.lead;
  // A pool that was refused goes on with less, so an exception that follows is the real error.
  const auto& error = answer.findings.error;
  if (lead && lead->is_retry && error && error->kind == OtherError::Kind::kException) lead.reset();
  if (lead) {
    Explain(*lead, answer);
  } else {
    answer.diagnosis.causes = {{WithoutFailure(answer.findings)}};
  }
  return answer;
}

}  // namespace vramtrace::logs
