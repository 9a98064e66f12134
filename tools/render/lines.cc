#include "tools/render/lines.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "tools/render/format.h"

namespace vramtrace {

std::string JoinLines(const Lines& lines, bool has_color) {
  // In the order of Role.
  constexpr std::array kColors = {"",           "\x1b[1m", "\x1b[1;31m", "\x1b[1;33m", "\x1b[1;32m",
                                  "\x1b[1;32m", ""};
  std::string text;
  for (const Line& line : lines) {
    const bool is_colored = has_color && !line.label.empty();
    text.append(2 * line.indent, ' ')
        .append(is_colored ? kColors.at(static_cast<size_t>(line.role)) : "");
    absl::StrAppend(&text, Printable(line.label), is_colored ? "\x1b[0m" : "", Printable(line.rest),
                    "\n");
  }
  return text;
}

}  // namespace vramtrace
