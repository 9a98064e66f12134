#include "tools/render/ranks_text.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tools/model/exit_status.h"
#include "tools/render/verdict_text.h"
#include "tools/render/format.h"

namespace vramtrace {
namespace {

using absl::StrCat;
using Lines = std::vector<std::string>;

constexpr size_t kMaxRanges = 8;
constexpr size_t kMaxSharedGpus = 2;

// "rank 3" or "ranks 0-2, 5", from numbers that ascend.
std::string Listed(const std::vector<int>& ranks) {
  Lines ranges;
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
  lines.push_back(StrCat("  This rank needed ", FormatBytes(difference.bytes),
                         "; the others' median peak was ", FormatBytes(difference.usual_bytes),
                         difference.line ? "." : ", so its own data does not set it apart."));
  if (const auto& share = difference.line) {
    lines.push_back(StrCat("  It differs most at ", FormatLocation(share->line), ": ",
                           FormatBytes(share->bytes), " against ",
                           FormatBytes(difference.usual_line_bytes), "."));
  }
}

void AddForeignRanks(const Diagnosis& lead, const std::vector<Ranks::ForeignRank>& foreign_ranks, Lines& lines) {
  // The failing rank's GPU first.
  std::map<std::pair<bool, int>, std::vector<const Ranks::ForeignRank*>> by_owner;
  for (const Ranks::ForeignRank& foreign : foreign_ranks) {
    by_owner[{foreign.owner != lead.rank, foreign.owner}].push_back(&foreign);
  }
  size_t shown = 0;
  for (const auto& [key, visitors] : by_owner) {
    if (shown++ == kMaxSharedGpus) {
      return lines.push_back(StrCat(
          "  --json lists ", Counted(by_owner.size() - kMaxSharedGpus, "more shared GPU"), "."));
    }
    std::vector<int> ranks;
    uint64_t bytes = 0;
    for (const Ranks::ForeignRank* foreign : visitors) {
      ranks.push_back(foreign->rank);
      bytes += foreign->bytes;
    }
    std::ranges::sort(ranks);
    const Ranks::ForeignRank& first = *visitors.front();
    lines.push_back(StrCat("  GPU ", first.device, " of ", first.host, " is rank ", first.owner,
                           "'s, but ", Listed(ranks), " also held ", FormatBytes(bytes), " of it",
                           first.line ? StrCat(", first at ", FormatLocation(*first.line)) : "", "."));
  }
}

}  // namespace

std::string RankHeadline(const Diagnosis& lead, const Ranks& ranks) {
  if (SeverityOf(lead) == Severity::kNone) return {};
  return StrCat("Rank ", lead.rank.value_or(0), " of ", ranks.count, " failed first, on ",
                lead.process.host(), lead.restart != 0 ? StrCat(", in restart ", lead.restart) : "",
                ".");
}

Lines RankLines(const Diagnosis& lead, const Ranks& ranks) {
  Lines lines = {StrCat(
      "The job had ", Counted(ranks.count, "rank"), ", traced on ", Counted(ranks.hosts, "host"),
      ranks.restarts != 0 ? StrCat(", and ", Counted(ranks.restarts, "restart")) : "", ".")};
  if (ranks.difference) AddDifference(*ranks.difference, lines);
  AddForeignRanks(lead, ranks.foreign_ranks, lines);
  if (!ranks.also_ran_out.empty())
    lines.push_back(StrCat("  Also ran out: ", Listed(ranks.also_ran_out), "."));
  if (!ranks.secondary_failures.empty())
    lines.push_back(StrCat("  Only died in its wake: ", Listed(ranks.secondary_failures), "."));
  if (!ranks.untraced.empty()) {
    lines.push_back(StrCat("  There is no trace of ", Listed(ranks.untraced),
                           ", which may have failed sooner."));
  }
  return lines;
}

}  // namespace vramtrace
