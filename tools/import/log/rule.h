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
  std::optional<int> Device(size_t group) const;
  // The size, with its unit, that ends just before the anchor.
  Bytes SizeBefore() const;
  // The first group of `pattern` in the normalized text just before the anchor.
  std::string_view Behind(const RE2& pattern) const;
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
std::optional<int> ParseDevice(std::string_view text);

// The regular expression for a rule's `then`.
std::string Expand(std::string_view pattern);

}  // namespace vramtrace::logs

#endif  // VRAMTRACE_TOOLS_IMPORT_LOG_RULE_H_
