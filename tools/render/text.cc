#include "tools/render/text.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tools/model/exit_status.h"
#include "tools/render/advice_text.h"
#include "tools/render/ending_text.h"
#include "tools/render/ledger_text.h"
#include "tools/render/ranks_text.h"
#include "tools/render/verdict_text.h"
#include "tools/render/format.h"

namespace vramtrace {
namespace {

using absl::StrCat;
using Lines = std::vector<std::string>;

constexpr size_t kMaxOwners = 5;
constexpr size_t kMaxOtherProcesses = 4;

std::string Fate(const Diagnosis& diagnosis) {
  std::string fate = StrCat(FormatProcess(diagnosis), " ", HowItEnded(diagnosis), ".");
  const FailureCounts& counts = diagnosis.failures;
  if (diagnosis.failure) {
    const Outcome outcome = diagnosis.failure->outcome;
    fate = outcome == Outcome::kUnknown
               ? StrCat("The trace does not show whether the failure was fatal: ", fate)
               : StrCat("The failure was ", std::string(NameOf(outcome)), ": ", fate);
    const uint64_t others = counts.fatal + counts.survived + counts.unknown - 1;
    if (others != 0) absl::StrAppend(&fate, " It had ", Counted(others, "other failure"), ".");
  }
  if (counts.absorbed != 0) {
    absl::StrAppend(&fate, " It absorbed ", Counted(counts.absorbed, "failure"),
                    " by asking for less.");
  }
  return fate;
}

void Append(const Lines& more, Lines& lines) {
  lines.insert(lines.end(), more.begin(), more.end());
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

std::string PeakLine(const Diagnosis& diagnosis) {
  if (!diagnosis.peak || diagnosis.peak->peaks.live.bytes == 0)
    return "Peak: no GPU memory was recorded";
  return StrCat(
      "Peak on GPU ", diagnosis.peak->ordinal, ": ", PeakFigures(*diagnosis.peak),
      diagnosis.peak_phase.empty() ? "" : StrCat(", in phase \"", diagnosis.peak_phase, "\""));
}

void AddPeak(const Diagnosis& diagnosis, Lines& lines) {
  const std::vector<AllocationGroup>& owners = diagnosis.peak_owners;
  lines.push_back(StrCat(PeakLine(diagnosis), owners.empty() ? "." : ". Largest owners:"));
  std::string previous;
  for (const AllocationGroup& owner : std::span(owners).first(std::min(owners.size(), kMaxOwners))) {
    const std::string where = FormatLocation(owner.site);
    const std::string package = FormatInnerLocation(owner.site);
    // Owners under one line of the user's differ only in their package's line.
    const bool repeats = where == std::exchange(previous, where) && !package.empty();
    lines.push_back(absl::StrFormat("%11s  %11s  %s", FormatBytes(owner.bytes),
                                    Counted(owner.blocks, "block"),
                                    repeats ? "  " + package : where));
    if (!repeats && !package.empty()) lines.push_back(absl::StrFormat("%28s%s", "", package));
  }
}

void AddOtherProcesses(std::span<const Diagnosis> others, Lines& lines) {
  const size_t shown = std::min(others.size(), kMaxOtherProcesses);
  lines.emplace_back("Other traced processes:");
  for (const Diagnosis& other : others.first(shown)) {
    lines.push_back(
        StrCat("  ", FormatProcess(other), ": ", CauseNames(other),
               other.failure ? StrCat(" (", std::string(NameOf(other.failure->outcome)), ")") : "",
               other.peak ? StrCat("; peak ", FormatBytes(other.peak->peaks.live.bytes)) : ""));
  }
  if (shown < others.size())
    lines.push_back(StrCat("  and ", others.size() - shown, " more; see --json"));
}

void AddCaveats(const Diagnosis& diagnosis, Lines& lines) {
  for (const std::string& caveat : Notes(diagnosis)) lines.push_back(StrCat("Note: ", caveat));
}

}  // namespace

Lines OpeningLines(const Diagnosis& lead) {
  Lines lines = VerdictLines(lead);
  if (!lead.ranks) return lines;
  const std::string headline = RankHeadline(lead, *lead.ranks);
  if (!headline.empty()) lines.insert(lines.begin(), headline);
  Append(RankLines(lead, *lead.ranks), lines);
  return lines;
}

std::string RenderLiveReport(const Diagnosis& process) {
  Lines lines = VerdictLines(process);
  for (std::string& line : lines) line.insert(0, "  ");
  lines.insert(lines.begin(), StrCat("vramtrace: ", FormatProcess(process), " ", HowItEnded(process), "."));
  lines.push_back(StrCat("  For more, run `vramtrace explain` on ", process.path));
  return JoinLines(lines);
}

std::string RenderText(std::span<const Diagnosis> processes) {
  const Diagnosis& lead = processes.front();
  Lines lines = OpeningLines(lead);
  AddCaveats(lead, lines);
  lines.emplace_back();
  lines.push_back(Fate(lead));
  if (lead.failure && lead.peak) Append(LedgerAtFailure(*lead.failure, *lead.peak), lines);
  AddPeak(lead, lines);
  if (const std::string parts = DescribeComposition(lead.peak_composition);
      !lead.failure && !parts.empty()) {
    lines.push_back(StrCat("By kind: ", parts, "."));
  }
  if (lead.peak) Append(BesideThePeak(lead, *lead.peak), lines);
  if (lead.peak && lead.peak->pools.empty() && lead.peak->driver.bytes != 0) {
    lines.emplace_back("No framework's pool was seen, so these are allocations from the driver.");
  }
  if (processes.size() > 1 && !lead.ranks) AddOtherProcesses(processes.subspan(1), lines);
  return JoinLines(lines);
}

std::string RenderBrief(std::span<const Diagnosis> processes) {
  const Diagnosis& lead = processes.front();
  Lines lines = {StrCat("vramtrace: ", PeakLine(lead),
                        processes.size() > 1 ? StrCat(", in pid ", lead.process.pid(), " of ",
                                                      processes.size(), " traced.")
                                             : ".")};
  if (lead.ending && lead.ending->has_signal() && SeverityOf(lead) == Severity::kCrash &&
      lead.causes.front().kind == CauseKind::kNoGpuOom) {
    lines.push_back(StrCat(FormatProcess(lead), " ", HowItEnded(lead), "."));
    lines.push_back(NotTheGpuLine(lead));
  }
  if (lead.leak) Append(LeakLines(*lead.leak), lines);
  AddCaveats(lead, lines);
  return JoinLines(lines);
}

}  // namespace vramtrace
