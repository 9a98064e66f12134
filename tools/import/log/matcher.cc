#include "tools/import/log/matcher.h"

#include <algorithm>
#include <array>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "tools/import/log/all_formats.h"

namespace vramtrace::logs {
namespace {

// Whether digits that start a line are the rest of a wrapped number, not a bar, a time or a count.
bool ContinuesNumber(std::string_view line) {
  constexpr size_t kLongestNumber = 24;
  line = line.substr(0, kLongestNumber);
  line.remove_prefix(std::min(line.size(), line.find_first_not_of("0123456789")));
  return !line.starts_with('%') && !line.starts_with('/') && !line.starts_with("it ");
}

struct CompiledRule {
  std::string anchor;
  std::unique_ptr<RE2> then;
  const Rule* rule;
};

class RuleSet {
 public:
  RuleSet() {
    std::vector<std::string> anchors;
    for (const Rules rules : AllFormats()) {
      for (const Rule& rule : rules) {
        const std::string anchor = Normalized(rule.anchor);
        anchors.push_back(RE2::QuoteMeta(anchor));
        auto then =
            rule.then.empty() ? nullptr : std::make_unique<RE2>(Expand(rule.then), RE2::Latin1);
        by_initial_[anchor.front()].push_back({anchor, std::move(then), &rule});
      }
    }
    any_anchor_ = std::make_unique<RE2>(absl::StrJoin(anchors, "|"), RE2::Latin1);
  }

  size_t FindAnchor(std::string_view text, size_t from) const {
    re2::StringPiece found;
    return any_anchor_->Match(text, from, text.size(), RE2::UNANCHORED, &found, 1)
               ? found.data() - text.data()
               : text.size();
  }

  const std::vector<CompiledRule>& StartingWith(char initial) const { return by_initial_[initial]; }

 private:
  std::unique_ptr<RE2> any_anchor_;
  std::array<std::vector<CompiledRule>, 128> by_initial_;
};

const RuleSet& CompiledRules() {
  static const RuleSet book;
  return book;
}

bool Follows(const RE2& pattern, std::string_view text, Match& match) {
  std::array<re2::StringPiece, std::tuple_size_v<decltype(Match::groups)> + 1> groups;
  if (!pattern.Match(text, 0, text.size(), RE2::ANCHOR_START, groups.data(),
                     1 + pattern.NumberOfCapturingGroups())) {
    return false;
  }
  for (size_t i = 1; i < groups.size(); ++i) {
    match.groups[i - 1] = {groups[i].data(), groups[i].size()};
  }
  return true;
}

void Forget(size_t count, Window& window) {
  window.text.erase(0, count);
  window.matched -= count;
  window.dropped += count;
  const auto later =
      std::ranges::upper_bound(window.lines, count, {}, &std::pair<size_t, uint64_t>::first);
  window.lines.erase(window.lines.begin(), std::prev(later));
  for (auto& [start, number] : window.lines) start = SaturatingSub(start, count);
}

}  // namespace

void Matcher::Run(Window& window, ProcessParser& parser, bool is_end) {
  if (window.text.empty()) return;
  Normalize(window.text);
  // This tells a number that ends the log from one that was cut short.
  if (is_end && absl::ascii_isspace(window.text.back())) {
    normalized_ += '|';
    sources_.push_back(window.text.size() - 1);
  }
  const size_t until = is_end ? window.text.size() : SaturatingSub(window.text.size(), kReach);
  size_t at = std::ranges::lower_bound(sources_, window.matched) - sources_.begin();
  for (; (at = CompiledRules().FindAnchor(normalized_, at)) < normalized_.size() &&
         sources_[at] < until;
       ++at) {
    TryRulesAt(at, window, parser);
  }
  window.matched = std::max(window.matched, until);
  Forget(SaturatingSub(window.matched, kReach), window);
}

void Matcher::Normalize(std::string_view text) {
  normalized_.resize(text.size());
  sources_.resize(text.size());
  char* const out = normalized_.data();
  uint32_t* const sources = sources_.data();
  size_t size = 0;
  size_t after_digit = 0;  // Zero unless the last character kept was one.
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = Normalized(text[i]);
    const bool is_digit = absl::ascii_isdigit(c);
    if (is_digit && after_digit != 0 && after_digit != i) [[unlikely]] {
      const bool is_wrap = after_digit + 1 == i && text[after_digit] == '\n';
      if (!is_wrap || !ContinuesNumber(text.substr(i))) {
        sources[size] = after_digit;
        out[size++] = ' ';
      }
    }
    sources[size] = i;
    out[size] = c;
    size += c != 0 ? 1 : 0;
    after_digit = is_digit ? i + 1 : c != 0 ? 0 : after_digit;
  }
  normalized_.resize(size);
  sources_.resize(size);
}

void Matcher::TryRulesAt(size_t at, const Window& window, ProcessParser& parser) {
  const std::string_view text = window.text;
  const std::string_view normalized = normalized_;
  const size_t source = sources_[at];
  const size_t seen_from = SaturatingSub(source, kReach);
  const auto line = std::prev(
      std::ranges::upper_bound(window.lines, source, {}, &std::pair<size_t, uint64_t>::first));
  for (const auto& [anchor, then, rule] : CompiledRules().StartingWith(normalized[at])) {
    if (!normalized.substr(at).starts_with(anchor)) continue;
    Match match{.groups = {},
                .normalized_before = normalized.substr(0, at),
                .before = text.substr(seen_from, source - seen_from),
                .rest = text.substr(source, kReach),
                .line_number = line->second,
                .offset = window.dropped + source};
    if (!then || Follows(*then, normalized.substr(at + anchor.size(), kReach / 2), match)) {
      rule->read(match, parser);
    }
  }
}

}  // namespace vramtrace::logs
