#include "tools/watch/watch_text.h"

#include <utf8.h>

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tools/analysis/call_sites.h"
#include "tools/render/advice_text.h"
#include "tools/render/ledger_text.h"
#include "tools/render/verdict_text.h"
#include "tools/render/format.h"

namespace vramtrace {
namespace {

using absl::StrCat;
using Lines = std::vector<std::string>;
using Job = std::span<const LiveStatus* const>;

constexpr int64_t kOldSampleUs = 10'000'000;
constexpr size_t kFewestOwners = 3;
constexpr size_t kFewestRows = 4;  // With the heading, and the line that counts the rest.

void Append(const Lines& more, Lines& lines) {
  lines.insert(lines.end(), more.begin(), more.end());
}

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
  if (!status.review) return lines;
  const Diagnosis& review = *status.review;
  if (review.failure) {
    lines = VerdictLines(review);
    lines.resize(2);  // The verdict and the request.
  }
  if (const std::optional<int64_t> time = TimeToOutOfMemory(status)) {
    lines.push_back(StrCat("Out of memory in about ", Roughly(*time), ", at this pace."));
  }
  if (review.leak) {
    Lines leak = LeakLines(*review.leak);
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
  const std::optional<Diagnosis>& review = status.review;
  std::string state = StateOf(status);
  if (review && review->leak && status.is_running) state = "leaking";
  if (review && review->failure) state = "OOM";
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
  for (const Row& row : std::span(rows).first(shown)) lines.push_back(RowText(row));
  if (shown < rows.size()) lines.push_back(StrCat("and ", rows.size() - shown, " more"));
  return lines;
}

Lines LedgerLines(const LiveStatus& status, const LiveGpu& gpu) {
  const DeviceSummary& device = gpu.device;
  Lines lines = LedgerAtFailure({.at = status.latest,
                                 .api = "",
                                 .site = {},
                                 .state = gpu.ledger,
                                 .pools = gpu.pools,
                                 .outside_pools = gpu.details.outside_pools},
                                device);
  lines.front() = StrCat(
      "GPU ", device.ordinal,
      device.total_bytes ? StrCat(" (", device.name, ", ", FormatBytes(*device.total_bytes), ")")
                         : "",
      ": ", FullName(status), ", ", StateOf(status));
  if (gpu.sample_age_us > kOldSampleUs) {
    lines.push_back(StrCat("Other processes were last sampled ", Roughly(gpu.sample_age_us),
                           " before its latest event."));
  }
  if (const auto hole = gpu.details.largest_hole)
    lines.push_back(StrCat("Largest hole in the pool: ", FormatBytes(*hole)));
  return lines;
}

Lines OwnerLines(const LiveGpu& gpu) {
  Lines lines;
  for (const AllocationGroup& owner : gpu.details.owners) {
    if (lines.empty()) lines.emplace_back("Top lines:");
    const std::string inner = FormatInnerLocation(owner.site);
    lines.push_back(absl::StrFormat("%11s  %11s  %s%s%s", FormatBytes(owner.bytes),
                                    Counted(owner.blocks, "block"), FormatLocation(owner.site),
                                    inner.empty() ? "" : " ", inner));
  }
  return lines;
}

std::string Headline(const std::string& title, Job job) {
  if (job.empty()) return StrCat(title, ": waiting for a trace");
  const auto running = std::ranges::count_if(job, &LiveStatus::is_running);
  const auto unreadable =
      std::ranges::count_if(job, [](const LiveStatus* each) { return !each->problem.empty(); });
  return StrCat(title, ": ", running, " of ", job.size() - unreadable, " running",
                unreadable != 0 ? StrCat(", ", Counted(unreadable, "file"), " unreadable") : "");
}

}  // namespace

Lines WatchScreen(const std::string& title, Job job, size_t height) {
  Lines lines = {Headline(title, job)};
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
  const Lines owners = OwnerLines(*lead.gpu);
  if (rows.size() > 1) {
    const size_t taken =
        lines.size() + 1 + ledger.size() + std::min(owners.size(), 1 + kFewestOwners);
    Append(Table(rows, std::max(kFewestRows, SaturatingSub(height, taken))), lines);
    lines.emplace_back();
  }
  Append(ledger, lines);
  Append(owners, lines);
  lines.resize(std::min(lines.size(), height));
  return lines;
}

std::string CutToWidth(const std::string& line, size_t width) {
  std::u32string characters = utf8::utf8to32(Printable(line));
  if (width != 0 && characters.size() > width) {
    characters.resize(width - 1);
    characters += '>';
  }
  return utf8::utf32to8(characters);
}

Lines WatchLog(const LiveStatus& status) {
  if (!status.problem.empty()) return {StrCat(status.path, ": ", status.problem)};
  Lines lines;
  for (const LiveGpu& gpu : status.gpus) {
    Lines parts = {StateOf(status)};
    for (const Part& part : PartsOf(gpu)) {
      if (part.bytes) parts.push_back(StrCat(part.name, " ", FormatBytes(*part.bytes)));
    }
    if (const auto hole = gpu.details.largest_hole)
      parts.push_back(StrCat("largest hole ", FormatBytes(*hole)));
    Lines top;
    for (const AllocationGroup& owner : gpu.details.owners) {
      if (top.size() < kFewestOwners)
        top.push_back(StrCat(LineOf(owner.site), " ", FormatBytes(owner.bytes)));
    }
    lines.push_back(StrCat(FullName(status), ", GPU ", gpu.device.ordinal, ": ",
                           absl::StrJoin(parts, ", "),
                           top.empty() ? "" : "; top: ", absl::StrJoin(top, ", ")));
  }
  for (const std::string& alarm : Alarms(status))
    lines.push_back(StrCat(FullName(status), ": ", alarm));
  return lines;
}

}  // namespace vramtrace
