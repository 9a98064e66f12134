#include "tools/render/lines.h"

#include <algorithm>
#include <array>

namespace vramtrace {
namespace {

constexpr std::string_view kBad = "\x1b[1;31m";
constexpr std::string_view kGood = "\x1b[1;32m";
constexpr std::string_view kWarning = "\x1b[1;33m";
constexpr std::string_view kBold = "\x1b[1m";
constexpr std::string_view kPlain = "\x1b[0m";

struct Rule {
  std::string_view opening;
  std::string_view style;
  char until;
};

constexpr std::array kRules = {
    Rule{"Out of memory", kBad, '\n'},
    Rule{"No GPU out-of-memory", kGood, '\n'},
    Rule{"Undetermined:", kWarning, ':'},
    Rule{"Fragmentation point:", kWarning, ':'},
    Rule{"Leak:", kWarning, ':'},
    Rule{"No allocator setting helps:", kWarning, ':'},
    Rule{"Fix, ", kGood, ':'},
    Rule{"Fix to try ", kGood, '('},
    Rule{"Peak on GPU ", kBold, ':'},
    Rule{"GPU ", kBold, ':'},
    Rule{"ok    ", kGood, ' '},
    Rule{"gap   ", kWarning, ' '},
};

}  // namespace

std::string Coloured(std::string_view answer) {
  std::string coloured;
  while (!answer.empty()) {
    std::string_view line = answer.substr(0, std::min(answer.find('\n'), answer.size() - 1) + 1);
    answer.remove_prefix(line.size());
    const auto* rule = std::ranges::find_if(
        kRules, [line](const Rule& each) { return line.starts_with(each.opening); });
    if (rule != kRules.end()) {
      const std::string_view words =
          line.substr(0, std::min(line.find(rule->until), line.find('\n')));
      coloured.append(rule->style).append(words).append(kPlain);
      line.remove_prefix(words.size());
    }
    coloured += line;
  }
  return coloured;
}

}  // namespace vramtrace
