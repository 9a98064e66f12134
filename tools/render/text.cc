#include "tools/render/text.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tools/model/exit_status.h"
#include "tools/render/format.h"
#include "tools/render/ledger_text.h"
#include "tools/render/locations.h"
#include "tools/render/log_text.h"
#include "tools/render/notes.h"
#include "tools/render/reasons.h"
#include "tools/render/verdict_text.h"
#include "trace_format/write/row_encoder.h"

namespace vramtrace {
namespace {

using absl::StrCat;

constexpr size_t kMaxRanges = 8;
constexpr size_t kMaxSharedGpus = 2;

// "rank 3" or "ranks 0-2, 5", from numbers that ascend.
std::string Listed(const std::vector<int>& ranks) {
  std::vector<std::string> ranges;
  auto first = ranks.begin();
  while (first != ranks.end() && ranges.size() < kMaxRanges) {
    auto last = std::adjacent_find(first, ranks.end(), [](int a, int b) { return b - a != 1; });
    if (last == ranks.end()) --last;
    ranges.push_back(first == last ? StrCat(*first) : StrCat(*first, "-", *last));
    first = last + 1;
  }
  return StrCat(ranks.size() == 1 ? "rank " : "ranks ", absl::StrJoin(ranges, ", "),
                first == ranks.end() ? "" : StrCat(" and ", ranks.end() - first, " more"));
}

void AddDifference(const Ranks::Difference& difference, Lines& lines) {
  lines.push_back(
      Indented(StrCat("This rank needed ", FormatBytes(difference.bytes),
                      "; the others' median peak was ", FormatBytes(difference.usual_bytes),
                      difference.line ? "." : ", so its own data does not set it apart.")));
  if (const auto& share = difference.line) {
    lines.push_back(Indented(StrCat("It differs most at ", FormatLocation(share->site), ": ",
                                    FormatBytes(share->bytes), " against ",
                                    FormatBytes(difference.usual_line_bytes), ".")));
  }
}

void AddForeignRanks(const Diagnosis& lead, const std::vector<Ranks::ForeignRank>& foreign_ranks,
                     Lines& lines) {
  // The failing rank's GPU first.
  std::map<std::pair<bool, int>, std::vector<const Ranks::ForeignRank*>> by_owner;
  for (const Ranks::ForeignRank& foreign : foreign_ranks) {
    by_owner[{foreign.owner != lead.rank, foreign.owner}].push_back(&foreign);
  }
  size_t shown = 0;
  for (const auto& [key, sharers] : by_owner) {
    if (shown++ == kMaxSharedGpus) {
      return lines.push_back(
          JsonHint(Counted(by_owner.size() - kMaxSharedGpus, "more shared GPU")));
    }
    std::vector<int> ranks;
    uint64_t bytes = 0;
    for (const Ranks::ForeignRank* foreign : sharers) {
      ranks.push_back(foreign->rank);
      bytes += foreign->bytes;
    }
    std::ranges::sort(ranks);
    const Ranks::ForeignRank& first = *sharers.front();
    lines.push_back(Indented(
        StrCat("GPU ", first.device, " of ", first.host, " is rank ", first.owner, "'s, but ",
               Listed(ranks), " also held ", FormatBytes(bytes), " of it",
               first.line ? StrCat(", first at ", FormatLocation(*first.line)) : "", ".")));
  }
}

std::string RankHeadline(const Diagnosis& lead, const Ranks& ranks) {
  return StrCat("Rank ", lead.rank.value_or(0), " of ", ranks.count, " failed first, on ",
                lead.process.host(), lead.restart != 0 ? StrCat(", in restart ", lead.restart) : "",
                ".");
}

// How the leading rank differs from the others, and what became of them.
Lines RankLines(const Diagnosis& lead, const Ranks& ranks) {
  Lines lines = {StrCat(
      "The job had ", Counted(ranks.count, "rank"), ", traced on ", Counted(ranks.hosts, "host"),
      ranks.restarts != 0 ? StrCat(", and ", Counted(ranks.restarts, "restart")) : "", ".")};
  if (ranks.difference) AddDifference(*ranks.difference, lines);
  AddForeignRanks(lead, ranks.foreign_ranks, lines);
  if (!ranks.also_ran_out.empty())
    lines.push_back(Indented(StrCat("Also ran out of memory: ", Listed(ranks.also_ran_out), ".")));
  if (!ranks.secondary_failures.empty())
    lines.push_back(Indented(StrCat("Ended after this rank failed, with no OOM of their own: ",
                                    Listed(ranks.secondary_failures), ".")));
  if (!ranks.untraced.empty()) {
    lines.push_back(Indented(StrCat("There is no trace of ", Listed(ranks.untraced),
                                    ", which may have failed sooner.")));
  }
  return lines;
}

constexpr size_t kMaxLines = 5;
constexpr size_t kMaxOtherProcesses = 4;

std::string OutcomeLine(const Diagnosis& diagnosis) {
  const FailureCounts& counts = diagnosis.failures;
  const char* input = diagnosis.log ? "log" : "trace";
  std::string text =
      diagnosis.log ? "" : StrCat(FormatProcess(diagnosis), " ", HowItEnded(diagnosis));
  if (const auto& failure = diagnosis.failure) {
    const std::string subject =
        diagnosis.log && diagnosis.rank ? StrCat("failure on rank ", *diagnosis.rank) : "failure";
    text = StrCat(failure->outcome == Outcome::kFatal ? StrCat("The ", subject, " was fatal")
                  : failure->outcome == Outcome::kSurvived
                      ? StrCat("The process continued after the ", subject)
                      : StrCat("The ", input, " does not show whether the ", subject, " was fatal"),
                  text.empty() ? "" : ": ", text);
  }
  text += '.';
  if (const uint64_t others = SaturatingSub(counts.fatal + counts.survived + counts.unknown, 1)) {
    absl::StrAppend(&text, " The ", input, " has ", Counted(others, "other failure"), ".");
  }
  if (counts.absorbed != 0 && !diagnosis.log) {
    absl::StrAppend(&text, " It recovered from ", Counted(counts.absorbed, "failed request"),
                    " by asking for less.");
  }
  return text;
}

std::string PeakFigures(const DeviceSummary& device) {
  const std::string when = StrCat(" at ", FormatTime(device.peaks.live.at.time_us));
  if (!device.has_pool) {
    const uint64_t asked = device.peaks.live.bytes;
    return StrCat(FormatBytes(asked), " from the driver", when,
                  device.driver.bytes > asked + asked / 20
                      ? StrCat(", ", FormatBytes(device.driver.bytes), " with its rounding")
                      : "");
  }
  const bool has_more =
      device.driver.bytes > device.peaks.reserved.bytes + device.peaks.reserved.bytes / 20;
  return StrCat(
      FormatBytes(device.peaks.live.bytes), " live", when, ", ",
      FormatBytes(device.peaks.reserved.bytes), " reserved",
      has_more ? StrCat(", ", FormatBytes(device.driver.bytes), " from the driver in all") : "");
}

Line PeakLine(const Diagnosis& diagnosis) {
  const std::optional<DeviceSummary>& device = diagnosis.main_device;
  if (!device || device->peaks.live.bytes == 0)
    return {Role::kHeading, "Peak", ": no GPU memory was recorded"};
  const std::string& phase = diagnosis.at_peak.phase;
  return {Role::kHeading, StrCat("Peak on GPU ", device->ordinal),
          StrCat(": ", PeakFigures(*device),
                 phase.empty() ? "" : StrCat(", in phase \"", phase, "\""))};
}

void AddPeak(const Diagnosis& diagnosis, Lines& lines) {
  const std::vector<AllocationGroup>& groups = diagnosis.at_peak.lines;
  lines.emplace_back(PeakLine(diagnosis)).rest += groups.empty() ? "." : ". Top lines:";
  std::string previous;
  for (const AllocationGroup& group : std::span(groups).first(std::min(groups.size(), kMaxLines))) {
    auto [lead, detail] = FormatSite(group.site);
    // Groups under one line of the user's differ only in the rest, so that line is not repeated.
    const std::string users = FormatLocation(group.site);
    if (users == std::exchange(previous, users) && !detail.empty()) {
      if (lead == users) lead = "  " + detail;
      detail.clear();
    }
    lines.emplace_back(absl::StrFormat("%11s  %11s  %s", FormatBytes(group.bytes),
                                       Counted(group.blocks, "block"), lead));
    if (!detail.empty()) lines.emplace_back(absl::StrFormat("%28s%s", "", detail));
  }
}

void AddOtherProcesses(std::span<const Diagnosis> others, Lines& lines) {
  const size_t shown = std::min(others.size(), kMaxOtherProcesses);
  lines.emplace_back("Other traced processes:");
  for (const Diagnosis& other : others.first(shown)) {
    lines.emplace_back(StrCat(
        "  ", FormatProcess(other), ": ", CauseNames(other),
        other.failure ? StrCat(" (", std::string(NameOf(other.failure->outcome)), ")") : "",
        other.main_device ? StrCat("; peak ", FormatBytes(other.main_device->peaks.live.bytes))
                          : ""));
  }
  if (shown < others.size()) lines.push_back(JsonHint(StrCat(others.size() - shown, " more")));
}

void AddNotes(const Diagnosis& diagnosis, Lines& lines) {
  for (const std::string& note : Notes(diagnosis)) lines.emplace_back(StrCat("Note: ", note));
}

}  // namespace

Lines AnswerText::Whole() const {
  Lines lines = verdict;
  lines.emplace_back();
  Append(details, lines);
  return lines;
}

AnswerText RenderText(std::span<const Diagnosis> processes, const std::optional<Ranks>& ranks) {
  const Diagnosis& lead = processes.front();
  AnswerText text;
  if (ranks && SeverityOf(lead) != Severity::kNone)
    text.verdict.emplace_back(RankHeadline(lead, *ranks));
  Append(VerdictLines(lead), text.verdict);
  if (ranks) Append(RankLines(lead, *ranks), text.verdict);
  AddNotes(lead, text.verdict);

  Lines& lines = text.details;
  if (lead.failure || !lead.log) lines.emplace_back(OutcomeLine(lead));
  if (lead.log) {
    Append(RecordItLines(lead, *lead.log), lines);
    return text;
  }
  const std::optional<DeviceSummary>& device = lead.main_device;
  if (const auto& failure = lead.failure; failure && device) {
    lines.emplace_back(Role::kHeading, FormatDevice(*device) + " at the failure", ":");
    Append(LedgerRows(failure->state, failure->pools, failure->outside_pools, device->has_pool),
           lines);
  }
  AddPeak(lead, lines);
  if (const std::string parts = FormatCategories(lead.at_peak.categories);
      !lead.failure && !parts.empty()) {
    lines.emplace_back(StrCat("By category: ", parts, "."));
  }
  if (device) Append(BesideThePeak(lead, *device), lines);
  if (device && device->pools.empty() && device->driver.bytes != 0) {
    lines.emplace_back("No framework's pool was seen, so these are allocations from the driver.");
  }
  if (processes.size() > 1 && !ranks) AddOtherProcesses(processes.subspan(1), lines);
  return text;
}

Lines RenderLiveReport(const Diagnosis& process) {
  Lines lines = {StrCat("vramtrace: ", FormatProcess(process), " ", HowItEnded(process), ".")};
  for (const Line& line : VerdictLines(process)) lines.push_back(Indented(line));
  lines.push_back(Indented(StrCat("For more, run `vramtrace explain` on ", process.path)));
  return lines;
}

Lines RenderBrief(std::span<const Diagnosis> processes) {
  const Diagnosis& lead = processes.front();
  Lines lines = {StrCat("vramtrace: ", PeakLine(lead).text(),
                        processes.size() > 1 ? StrCat(", in pid ", lead.process.pid(), " of ",
                                                      processes.size(), " traced.")
                                             : ".")};
  if (lead.ending && lead.ending->has_signal() && SeverityOf(lead) == Severity::kCrash &&
      lead.causes.front().kind == CauseKind::kNoGpuOom) {
    lines.emplace_back(StrCat(FormatProcess(lead), " ", HowItEnded(lead), "."));
    lines.emplace_back(NotTheGpuLine(lead));
  }
  if (lead.trends.leak) Append(LeakLines(*lead.trends.leak), lines);
  AddNotes(lead, lines);
  return lines;
}

}  // namespace vramtrace
