#include "tools/import/log/prefixes.h"

#include <re2/re2.h>

#include <charconv>

#include "absl/strings/ascii.h"

namespace vramtrace::logs {
namespace {

// Markdown's and pytest's.
const LazyRE2 kQuoting = {R"([ \t]*(?:(?:>|&gt;)[ \t]*|E {3,})*)", RE2::Latin1};

const LazyRE2 kTime = {
    R"(\[?(?:(?:INFO|WARNING|ERROR|DEBUG) )?(?:\d{4}[-/]\d\d[-/]\d\d[T ]|\d\d-\d\d |[A-Z][a-z]{2} +\d+ )?)"
    R"(\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z| ?[+-]\d\d:?\d\d)?\]?:?(?: std(?:out|err) [FP]| \[?\w+\.py:\d+\])?)"
    R"(|\[ *\d+\.\d+\])",
    RE2::Latin1};

// PyTorch and torchrun, mpirun, Ray and vLLM, Docker Compose, and srun.
const LazyRE2 kLabel = {R"(\[(?:rank|default)\d+\]:?|\[\d+,\d+\]<std\w+>:|\(\S+ pid=\d+[^)]*\))"
                        R"(|[a-z][\w.-]*[-_]\d+ +\||\d{1,5}:(?: |$))",
                        RE2::Latin1};

std::string_view Take(std::string_view& line, const RE2& pattern) {
  re2::StringPiece taken;
  if (!pattern.Match(line, 0, line.size(), RE2::ANCHOR_START, &taken, 1)) return {};
  line.remove_prefix(taken.size());
  return {taken.data(), taken.size()};
}

template <typename Number>
std::optional<Number> NumberAt(std::string_view text) {
  Number number = 0;
  const auto result = std::from_chars(text.data(), text.data() + text.size(), number);
  return result.ec == std::errc() ? std::optional(number) : std::nullopt;
}

void AddLabel(std::string_view text, Label& label) {
  constexpr size_t kLongest = 200;
  text = text.substr(0, text.find_last_not_of(": ") + 1);
  if (label.text.size() < kLongest) label.text += text.substr(0, kLongest);
  if (text.starts_with('(')) {
    label.pid = NumberAt<uint32_t>(text.substr(text.find("pid=") + 4));
  } else if (!text.ends_with('|')) {
    const size_t comma = text.find(',');
    const size_t digits = text.find_first_of("0123456789");
    label.rank = NumberAt<int>(text.substr(comma == std::string_view::npos ? digits : comma + 1));
  }
}

}  // namespace

Prefix TakePrefix(std::string_view& line, bool may_be_numbered) {
  Prefix prefix;
  for (;;) {
    if (!line.empty() && (!absl::ascii_isalnum(line.front()) || line.front() == 'E')) {
      Take(line, *kQuoting);
    }
    if (!Take(line, *kTime).empty()) {
      prefix.has_time = true;
      continue;
    }
    const bool is_barred =
        !may_be_numbered && !prefix.has_time && !line.empty() && absl::ascii_isdigit(line.front());
    const std::string_view label = is_barred ? "" : Take(line, *kLabel);
    if (label.empty()) return prefix;
    AddLabel(label, prefix.label);
    prefix.time_precedes_label = prefix.has_time;
    may_be_numbered = false;
  }
}

size_t NextLabel(std::string_view text) {
  static const LazyRE2 kRank = {R"(\[rank\d+\]:)", RE2::Latin1};
  re2::StringPiece found;
  const bool has_one = text.size() > 1 && text.find("[rank", 1) != std::string_view::npos &&
                       kRank->Match(text, 1, text.size(), RE2::UNANCHORED, &found, 1);
  return has_one ? found.data() - text.data() : std::string_view::npos;
}

}  // namespace vramtrace::logs
