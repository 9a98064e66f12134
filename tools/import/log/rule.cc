#include "tools/import/log/rule.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "trace_format/secrets.h"

namespace vramtrace::logs {
namespace {

std::string_view Last(std::string_view text, size_t count) {
  return text.substr(text.size() - std::min(text.size(), count));
}

// A shorter line was not broken by a terminal or an editor.
constexpr size_t kShortestBrokenLine = 40;

bool StartsMessage(std::string_view line) {
  return line.empty() || line.starts_with("  ") || line.starts_with("Traceback") ||
         std::string_view("\n|+[").contains(line.front());
}

}  // namespace

Bytes ParseRequest(std::string_view text) {
  std::string plain(text);
  std::erase(plain, ',');
  double number = 0;
  const auto [unit, error] =
      std::from_chars(plain.data(), plain.data() + plain.size(), number, std::chars_format::fixed);
  if (error != std::errc() || !(number >= 0)) return std::nullopt;
  const size_t prefix = std::string_view("kmgtpe").find(*unit);
  if (prefix != std::string_view::npos)
    number = std::ldexp(number, static_cast<int>(10 * (prefix + 1)));
  if (number < 0x1p63 || number > 0x1p64) {
    return static_cast<uint64_t>(std::round(std::min(number, static_cast<double>(kLargestSize))));
  }
  return number == 0x1p64 ? UINT64_MAX : static_cast<uint64_t>(number);
}

Bytes ParseSize(std::string_view text) {
  return ParseRequest(text).transform([](uint64_t size) { return std::min(size, kLargestSize); });
}

std::optional<int> ParseDevice(std::string_view text) {
  const uint64_t ordinal = ParseSize(text).value_or(kMaxDevices);
  return ordinal < kMaxDevices ? std::optional(static_cast<int>(ordinal)) : std::nullopt;
}

std::string Normalized(std::string_view text) {
  std::string normalized;
  bool has_gap = false;
  for (const char each : text) {
    const char c = Normalized(each);
    if (std::exchange(has_gap, c == 0) && absl::ascii_isdigit(c) && !normalized.empty() &&
        absl::ascii_isdigit(normalized.back())) {
      normalized += ' ';
    }
    if (c != 0) normalized += c;
  }
  return normalized;
}

std::string Expand(std::string_view pattern) {
  const std::string size = R"(\d+(?:,\d{3})*(?:\.\d+)?(?:[kmgtpe]i?b|bytes|b))";
  // A line that was collapsed and then wrapped can run a number into the next one's date.
  const std::string end = R"(20\d\d-\d\d-\d\d|[^0-9.]|\.[^0-9])";
  return absl::StrReplaceAll(absl::AsciiStrToLower(std::string(pattern)),
                             {{" ", ""},
                              {"{size}", "(" + size + ")"},
                              {"{count}", R"((\d+?)(?:)" + end + ")"},
                              {"{amount}", R"((\d+\.\d+[kmgtpe]ib|\d+?)(?:)" + end + ")"},
                              {"{last}", R"((\d+?)(?:)" + end + R"(|\.?$))"}});
}

Bytes Match::Size(size_t group) const { return ParseSize(groups[group]); }

Bytes Match::Request(size_t group) const { return ParseRequest(groups[group]); }

std::optional<int> Match::Device(size_t group) const { return ParseDevice(groups[group]); }

Bytes Match::SizeBefore() const {
  static const RE2 size(Expand("{size}$"));
  return ParseSize(Behind(size));
}

std::string_view Match::Behind(const RE2& pattern) const {
  constexpr size_t kNear = 80;
  re2::StringPiece group;
  RE2::PartialMatch(Last(normalized_before, kNear), pattern, &group);
  return {group.data(), group.size()};
}

std::string Match::LineBefore() const {
  std::string_view earlier = before;
  std::string text;
  for (;;) {
    const size_t start = earlier.rfind('\n') + 1;
    text.insert(0, earlier.substr(start));
    if (start == 0 || (!text.empty() && StartsMessage(text))) return text;
    earlier = earlier.substr(0, start - 1);
    const std::string_view line = earlier.substr(earlier.rfind('\n') + 1);
    if (line.size() < kShortestBrokenLine || line.starts_with("  ")) return text;
  }
}

std::string Match::LineAfter() const {
  std::string_view later = rest;
  std::string text;
  for (size_t lead = before.size() - (before.rfind('\n') + 1);; lead = 0) {
    const std::string_view line = later.substr(0, later.find('\n'));
    text += line;
    later.remove_prefix(std::min(later.size(), line.size() + 1));
    if (lead + line.size() < kShortestBrokenLine || StartsMessage(later)) return text;
  }
}

std::string Match::Quote() const {
  constexpr size_t kMostBefore = 70;
  constexpr size_t kMostAfter = 160;
  // Secrets are hidden before the line is cut, since a piece of one may look harmless.
  const std::string_view lead = before.substr(before.rfind('\n') + 1);
  const size_t word = lead.find_last_of(" \"'") + 1;  // The message may stand within quotes.
  const std::string whole_start = HideSecretsInText(lead.substr(0, word));
  const std::string end =
      HideSecretsInText(std::string(lead.substr(word)).append(rest.substr(0, rest.find('\n'))));
  std::string_view start = whole_start;
  const bool starts_late = start.size() > kMostBefore;
  if (starts_late) {
    start = Last(start, kMostBefore);
    start.remove_prefix(start.find(' ') + 1);
  }
  std::string quote = (starts_late ? "..." : "") + std::string(start);
  quote.append(end.substr(0, kMostAfter)).append(end.size() > kMostAfter ? "..." : "");
  absl::StripAsciiWhitespace(&quote);
  return quote;
}

}  // namespace vramtrace::logs
