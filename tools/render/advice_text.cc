#include "tools/render/advice_text.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "tools/render/verdict_text.h"
#include "tools/render/format.h"

namespace vramtrace {
namespace {

using absl::StrCat;
using Lines = std::vector<std::string>;

constexpr size_t kMaxFixes = 3;

std::string Standing(const Fix& fix) {
  if (fix.is_checked()) return StrCat("checked; ", FormatBytes(fix.room_left.value_or(0)), " left");
  if (fix.saving) return StrCat("estimate: saves ", FormatBytes(*fix.saving));
  return "unchecked";
}

}  // namespace

std::string DescribeComposition(const CategoryTotals& totals) {
  const uint64_t total = std::reduce(totals.bytes.begin(), totals.bytes.end());
  if (totals[Category::kUnknown] >= total - total / 10) return {};
  std::vector<Category> categories;
  for (size_t i = 0; i < CategoryTotals::kSize; ++i) {
    if (totals.bytes[i] > total / 100) categories.push_back(static_cast<Category>(i));
  }
  std::ranges::stable_sort(categories, std::greater(),
                           [&](Category each) { return totals[each]; });
  return absl::StrJoin(categories, ", ", [&](std::string* out, Category category) {
    absl::StrAppend(out, WordsFor(category), " ", FormatBytes(totals[category]));
  });
}

Lines LeakLines(const Leak& leak) {
  const LeakingLine& worst = leak.lines.front();
  Lines lines = {
      StrCat("Leak: live memory grows by ", FormatBytes(leak.bytes_per_step), " a step, and ",
             FormatBytes(leak.bytes), " has piled up.",
             leak.runs_out_at_step
                 ? StrCat(" It will run out at about step ", *leak.runs_out_at_step, ".")
                 : ""),
      StrCat("  ", FormatBytes(worst.bytes_per_step), " a step from ", FormatLocation(worst.site))};
  if (const std::string inner = FormatInnerLocation(worst.site); !inner.empty()) {
    lines.push_back(StrCat("    ", inner));
  }
  if (leak.lines.size() > 1) {
    lines.push_back(StrCat("  --json lists ", Counted(leak.lines.size() - 1, "more line"), "."));
  }
  return lines;
}

Lines RemarkLines(const Diagnosis& diagnosis) {
  Lines lines;
  if (const auto& spike = diagnosis.spike) {
    lines.push_back(StrCat("Step ", spike->step, " stands out: it needed ",
                           diagnosis.failure ? "at least " : "", FormatBytes(spike->bytes),
                           ", where a usual step peaks at ", FormatBytes(spike->usual_bytes), "."));
  }
  if (const auto& gc_freed = diagnosis.gc_freed) {
    lines.push_back(
        StrCat("Up to ", FormatBytes(gc_freed->bytes),
               " at a time was freed only by Python's cycle collector, most of it from ",
               FormatLocation(gc_freed->site), "."));
  }
  if (const auto& failure = diagnosis.failure;
      failure && failure->state.device.awaiting_stream > failure->state.device.live / 10) {
    lines.push_back(StrCat(FormatBytes(failure->state.device.awaiting_stream),
                           " of it had been freed, but still waited on another stream."));
  }
  return lines;
}

Lines FixLines(const Diagnosis& diagnosis) {
  Lines lines;
  if (HasShortfall(diagnosis)) {
    lines.push_back(StrCat("No allocator setting helps: you are ",
                           FormatBytes(diagnosis.configs.shortfall.value_or(0)),
                           " short at this request."));
  }
  std::optional<UnverifiedReason> explained;
  const auto shown = std::span(diagnosis.fixes).first(std::min(diagnosis.fixes.size(), kMaxFixes));
  for (const Fix& fix : shown) {
    if (&fix != &shown.front()) {
      lines.push_back(StrCat("  Or (", Standing(fix), "): ", fix.change));
    } else if (fix.is_checked()) {
      lines.push_back(StrCat("Fix, checked by replay: ", fix.change));
      lines.push_back(StrCat("  It gets past this request with ",
                             FormatBytes(fix.room_left.value_or(0)),
                             " left; the trace proves no more than that."));
    } else {
      lines.push_back(StrCat("Fix to try (", Standing(fix), "): ", fix.change));
    }
    if (fix.unverified && std::exchange(explained, fix.unverified) != fix.unverified) {
      lines.push_back(StrCat("    Unchecked because ", WordsFor(*fix.unverified), "."));
    }
  }
  return lines;
}

}  // namespace vramtrace
