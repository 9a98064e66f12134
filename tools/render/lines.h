#ifndef VRAMTRACE_TOOLS_RENDER_LINES_H_
#define VRAMTRACE_TOOLS_RENDER_LINES_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace vramtrace {

// What a line is, for the terminal's colors and the report's layout. Its words say it all without.
enum class Role : uint8_t { kPlain, kHeading, kFailure, kWarning, kSuccess, kFix, kJsonHint };

struct Line {
  // NOLINTBEGIN(google-explicit-constructor): most lines are plain text.
  Line(std::string text = "") : rest(std::move(text)) {}
  Line(const char* text) : rest(text) {}
  // NOLINTEND(google-explicit-constructor)
  Line(Role line_role, std::string line_label, std::string line_rest = "")
      : role(line_role), label(std::move(line_label)), rest(std::move(line_rest)) {}

  std::string text() const { return label + rest; }

  Role role = Role::kPlain;
  std::string label;  // The opening words, which get the role's color.
  std::string rest;
  size_t indent = 0;
};
using Lines = std::vector<Line>;

inline Line Indented(Line line, size_t levels = 1) {
  line.indent += levels;
  return line;
}

// Says what the text leaves out. The report has those things, and so leaves this line out.
inline Line JsonHint(const std::string& what) {
  return Indented({Role::kJsonHint, "", "--json lists " + what + "."});
}

inline void Append(const Lines& more, Lines& lines) {
  lines.insert(lines.end(), more.begin(), more.end());
}

// Any line may hold the job's own text, so each is made Printable.
std::string JoinLines(const Lines& lines, bool has_color = false);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_RENDER_LINES_H_
