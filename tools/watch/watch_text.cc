#include "tools/watch/watch_text.h"

#include <utf8.h>

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tools/render/format.h"
#include "tools/render/ledger_text.h"
#include "tools/render/locations.h"
#include "tools/render/reasons.h"
#include "tools/render/verdict_text.h"

namespace vramtrace {
namespace {

using absl::StrCat;
using Job = std::span<const LiveStatus* const>;

constexpr int64_t kOldSampleUs = 10'000'000;
constexpr size_t kFewestLines = 3;
constexpr size_t kFewestRows = 4;  // With the heading, and the line that counts the rest.

std::string BytesOrUnknown(std::optional<uint64_t> bytes) {
  return bytes ? FormatBytes(*bytes) : "-";
}

std::string ShortName(const LiveStatus& status) {
  return status.rank ? StrCat("rank ", *status.rank) : StrCat("pid ", status.process.pid());
}

std::string FullName(const LiveStatus& status) {
  return StrCat(status.rank ? StrCat("rank ", *status.rank, ", ") : "", "pid ",
                status.process.pid(), " on ", status.process.host());
}

std::string StateOf(const LiveStatus& status) {
  const auto& ending = status.ending;
  if (status.is_running) return "running";
  if (ending && ending->has_exit_code()) return StrCat("exit ", ending->exit_code());
  if (ending && ending->has_signal()) return StrCat("signal ", ending->signal());
  switch (status.coverage) {
    case Coverage::kStopped:
      return "untraced";
    case Coverage::kCutOff:
      return "cut off";
    case Coverage::kDamaged:
      return "damaged";
    case Coverage::kTailElsewhere:
      return "silent";
    default:
      return "gone";
  }
}

// A forecast deserves no more figures than this.
std::string Roughly(int64_t time_us) {
  const int64_t seconds = time_us / 1'000'000;
  const int64_t minutes = (seconds + 30) / 60;
  if (seconds < 120) return StrCat(seconds, " s");
  return minutes < 120 ? StrCat(minutes, " min") : StrCat((minutes + 30) / 60, " h");
}

Lines Alarms(const LiveStatus& status) {
  Lines lines;
  if (!status.diagnosis) return lines;
  const Diagnosis& diagnosis = *status.diagnosis;
  if (const auto& failure = diagnosis.failure)
    lines = {Headline(diagnosis, *failure), RequestLine(*failure)};
  if (const std::optional<int64_t> time = TimeToOutOfMemory(status)) {
    lines.emplace_back(Role::kFailure,
                       StrCat("Out of memory in about ", Roughly(*time), ", at this pace."));
  }
  if (diagnosis.trends.leak) {
    Lines leak = LeakLines(*diagnosis.trends.leak);
    leak.resize(2);  // The growth and the worst line.
    Append(leak, lines);
  }
  return lines;
}

// These add up to the device's total, where it is known.
struct Part {
  const char* name;
  std::optional<uint64_t> bytes;
};
std::array<Part, 5> PartsOf(const LiveGpu& gpu) {
  const FailureState& ledger = gpu.ledger;
  const MemoryStats& own = ledger.device;
  return {{{"live", own.held()},
           {"cached", own.cached()},
           {"outside", own.outside_pools() + ledger.unattributed().value_or(0)},
           {"others", ledger.free ? std::optional(ledger.usage.others) : std::nullopt},
           {"free", ledger.free}}};
}

struct Row {
  const LiveStatus* status;
  const LiveGpu* gpu;
};

std::string RowText(const Row& row) {
  const LiveStatus& status = *row.status;
  std::string text = absl::StrFormat("%-11s %3d", ShortName(status), row.gpu->device.ordinal);
  for (const Part& part : PartsOf(*row.gpu))
    absl::StrAppendFormat(&text, " %8s", BytesOrUnknown(part.bytes));
  const std::optional<Diagnosis>& diagnosis = status.diagnosis;
  std::string state = StateOf(status);
  if (diagnosis && diagnosis->trends.leak && status.is_running) state = "leaking";
  if (diagnosis && diagnosis->failure) state = "OOM";
  return text + absl::StrFormat(" %8s %s", BytesOrUnknown(row.gpu->details.largest_hole), state);
}

// In the job's order if all fit, else those that matter most.
Lines Table(std::vector<Row> rows, size_t height) {
  std::string heading = absl::StrFormat("%-11s GPU", "process");
  for (const Part& part : PartsOf(*rows.front().gpu))
    absl::StrAppendFormat(&heading, " %8s", part.name);
  Lines lines = {heading + "     hole state"};
  const size_t shown = rows.size() < height ? rows.size() : height - 2;
  if (shown < rows.size()) {
    std::ranges::stable_sort(rows, [](const Row& first, const Row& second) {
      return NeedsMoreAttention(*first.status, *second.status);
    });
  }
  for (const Row& row : std::span(rows).first(shown)) lines.emplace_back(RowText(row));
  if (shown < rows.size()) lines.emplace_back(StrCat("and ", rows.size() - shown, " more"));
  return lines;
}

Lines LedgerLines(const LiveStatus& status, const LiveGpu& gpu) {
  Lines lines = {{Role::kHeading, FormatDevice(gpu.device),
                  StrCat(": ", FullName(status), ", ", StateOf(status))}};
  Append(LedgerRows(gpu.ledger, gpu.pools, gpu.details.outside_pools, gpu.device.has_pool), lines);
  if (gpu.sample_age_us > kOldSampleUs) {
    lines.emplace_back(StrCat("Other processes were last sampled ", Roughly(gpu.sample_age_us),
                              " before its latest event."));
  }
  if (const auto hole = gpu.details.largest_hole)
    lines.emplace_back(StrCat("Largest hole in the pool: ", FormatBytes(*hole)));
  return lines;
}

Lines TopLines(const LiveGpu& gpu) {
  Lines lines;
  for (const AllocationGroup& group : gpu.details.lines) {
    if (lines.empty()) lines.emplace_back("Top lines:");
    const std::string inner = FormatInnerLocation(group.site);
    lines.emplace_back(absl::StrFormat("%11s  %11s  %s%s%s", FormatBytes(group.bytes),
                                       Counted(group.blocks, "block"), FormatLocation(group.site),
                                       inner.empty() ? "" : " ", inner));
  }
  return lines;
}

std::string TitleLine(const std::string& title, Job job) {
  if (job.empty()) return StrCat(title, ": waiting for a trace");
  const auto running = std::ranges::count_if(job, &LiveStatus::is_running);
  const auto unreadable =
      std::ranges::count_if(job, [](const LiveStatus* each) { return !each->problem.empty(); });
  return StrCat(title, ": ", running, " of ", job.size() - unreadable, " running",
                unreadable != 0 ? StrCat(", ", Counted(unreadable, "file"), " unreadable") : "");
}

}  // namespace

Lines WatchScreen(const std::string& title, Job job, size_t height) {
  Lines lines = {TitleLine(title, job)};
  std::vector<Row> rows;
  for (const LiveStatus* status : job) {
    for (const LiveGpu& gpu : status->gpus) rows.push_back({status, &gpu});
  }
  if (rows.empty()) {
    if (!job.empty()) Append(WatchLog(*job.front()), lines);
    return lines;
  }
  const Row lead = *std::ranges::min_element(rows, [](const Row& first, const Row& second) {
    if (first.status != second.status) return NeedsMoreAttention(*first.status, *second.status);
    return first.gpu->ledger.device.driver > second.gpu->ledger.device.driver;
  });
  Append(Alarms(*lead.status), lines);
  lines.emplace_back();
  const Lines ledger = LedgerLines(*lead.status, *lead.gpu);
  const Lines top_lines = TopLines(*lead.gpu);
  if (rows.size() > 1) {
    const size_t taken =
        lines.size() + 1 + ledger.size() + std::min(top_lines.size(), 1 + kFewestLines);
    Append(Table(rows, std::max(kFewestRows, SaturatingSub(height, taken))), lines);
    lines.emplace_back();
  }
  Append(ledger, lines);
  Append(top_lines, lines);
  lines.resize(std::min(lines.size(), height));
  return lines;
}

Line CutToWidth(const Line& line, size_t width) {
  const size_t label = utf8::utf8to32(Printable(line.label)).size();
  std::u32string characters = utf8::utf8to32(Printable(line.label) + Printable(line.rest));
  if (const size_t room = SaturatingSub(width, 2 * line.indent);
      room != 0 && characters.size() > room) {
    characters.resize(room - 1);
    characters += '>';
  }
  return Indented({line.role, utf8::utf32to8(characters.substr(0, label)),
                   utf8::utf32to8(characters.substr(std::min(label, characters.size())))},
                  line.indent);
}

Lines WatchLog(const LiveStatus& status) {
  if (!status.problem.empty()) return {StrCat(status.path, ": ", status.problem)};
  Lines lines;
  for (const LiveGpu& gpu : status.gpus) {
    std::vector<std::string> parts = {StateOf(status)};
    for (const Part& part : PartsOf(gpu)) {
      if (part.bytes) parts.push_back(StrCat(part.name, " ", FormatBytes(*part.bytes)));
    }
    if (const auto hole = gpu.details.largest_hole)
      parts.push_back(StrCat("largest hole ", FormatBytes(*hole)));
    std::vector<std::string> top;
    for (const AllocationGroup& group : gpu.details.lines) {
      if (top.size() < kFewestLines)
        top.push_back(StrCat(FormatLine(group.site.user), " ", FormatBytes(group.bytes)));
    }
    lines.emplace_back(StrCat(FullName(status), ", GPU ", gpu.device.ordinal, ": ",
                              absl::StrJoin(parts, ", "),
                              top.empty() ? "" : "; top: ", absl::StrJoin(top, ", ")));
  }
  for (const Line& alarm : Alarms(status))
    lines.emplace_back(
        StrCat(FullName(status), ": ", std::string(2 * alarm.indent, ' '), alarm.text()));
  return lines;
}

}  // namespace vramtrace
