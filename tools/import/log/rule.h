#ifndef VRAMTRACE_TOOLS_IMPORT_LOG_RULE_H_
#define VRAMTRACE_TOOLS_IMPORT_LOG_RULE_H_

#include <re2/re2.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "tools/model/log_facts.h"

// Rules match *normalized* text: ASCII in lower case, with no quotes or backslashes, and no white
// space except between two numbers. So wrapping, collapsing and escaping change nothing.
namespace vramtrace::logs {

class ProcessParser;

// How far a rule can see on either side of its anchor, in the log's own characters.
inline constexpr size_t kReach = 768;

// No sum of a few sizes overflows below this.
inline constexpr uint64_t kLargestSize = uint64_t{1} << 62;

// Where a rule matched. The views last as long as the call.
struct Match {
  std::array<std::string_view, 5> groups;
  std::string_view normalized_before;
  std::string_view before;  // As the log has it.
  std::string_view rest;    // The same, from the anchor on.
  uint64_t line_number = 0;
  uint64_t offset = 0;  // In all that its process has said.

  bool Has(size_t group) const { return !groups[group].empty(); }
  Bytes Size(size_t group) const;
  // A size that is also kept if it is a wrapped negative one, so no sum may take it.
  Bytes Request(size_t group) const;
  std::optional<int> Device(size_t group) const;
  // The size, with its unit, that ends just before the anchor.
  Bytes SizeBefore() const;
  // The first group of `pattern` in the normalized text just before the anchor.
  std::string_view Behind(const RE2& pattern) const;
  // The text on either side of the anchor's start, as far as it seems to be one wrapped line.
  std::string LineBefore() const;
  std::string LineAfter() const;
  // The anchor's line, or as much of it as fits an answer.
  std::string Quote() const;
};

struct Rule {
  // Text, as the log has it.
  std::string_view anchor;
  // A regular expression for what follows. It is normalized too, so it has no upper-case escapes.
  //   {size}    a number with its unit
  //   {count}   a number without, that is seen to end
  //   {amount}  either
  //   {last}    a number without, with which the log may end
  std::string_view then;
  void (*read)(const Match&, ProcessParser&);
};

using Rules = std::span<const Rule>;

// Units are binary however they are spelled, as they are in every format here.
Bytes ParseSize(std::string_view text);
Bytes ParseRequest(std::string_view text);
std::optional<int> ParseDevice(std::string_view text);

// What each character becomes; zero if it is dropped.
inline constexpr std::array<char, 256> kNormalized = [] {
  std::array<char, 256> table{};
  for (char c = '!'; c <= '~'; ++c) {
    table[c] = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  }
  for (const char c : {'"', '\'', '`', '\\'}) table[c] = 0;
  return table;
}();

inline char Normalized(char c) { return kNormalized[static_cast<uint8_t>(c)]; }
// For text with no line breaks.
std::string Normalized(std::string_view text);

// The regular expression for a rule's `then`.
std::string Expand(std::string_view pattern);

}  // namespace vramtrace::logs

#endif  // VRAMTRACE_TOOLS_IMPORT_LOG_RULE_H_
