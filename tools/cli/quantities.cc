#include "tools/cli/quantities.h"

#include <cmath>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"

namespace vramtrace {

absl::StatusOr<uint64_t> ParseSize(const std::string& text) {
  constexpr std::string_view kPrefixes = "kmgt";
  constexpr double kLargest = 0x1p50;
  const std::string lower = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
  const size_t digits = std::min(lower.size(), lower.find_first_not_of("0123456789. "));
  std::string_view unit = std::string_view(lower).substr(digits);
  const size_t power = unit.empty() ? 0 : kPrefixes.find(unit.front()) + 1;
  if (power != 0) unit.remove_prefix(unit.substr(1).starts_with('i') ? 2 : 1);
  double amount = 0;
  if (!absl::SimpleAtod(lower.substr(0, digits), &amount) || !(unit.empty() || unit == "b")) {
    return absl::InvalidArgumentError("\"" + text +
                                      "\" is not a size such as 24G, 512 MiB or 1.5gb");
  }
  amount = std::ldexp(amount, 10 * static_cast<int>(power));
  if (amount > kLargest) return absl::InvalidArgumentError("\"" + text + "\" is more than 1024T");
  return static_cast<uint64_t>(amount);
}

std::optional<int64_t> ParseTime(const std::string& text) {
  absl::Duration time;
  if (!absl::ParseDuration(text, &time)) {
    time = {};
    for (const auto& part : absl::StrSplit(text, ':')) {
      double count = 0;
      if (!absl::SimpleAtod(part, &count) || !std::isfinite(count)) return std::nullopt;
      time = time * 60 + absl::Seconds(count);
    }
  }
  if (time < absl::ZeroDuration()) return std::nullopt;
  return absl::ToInt64Microseconds(time);
}

}  // namespace vramtrace
