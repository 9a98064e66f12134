#include "tools/cli/quantities.h"

#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "trace_format/bytes.h"

namespace vramtrace {

absl::StatusOr<uint64_t> ParseSize(const std::string& text) {
  if (const std::optional<uint64_t> bytes = SizeFromText(text)) return *bytes;
  return absl::InvalidArgumentError("\"" + text +
                                    "\" is not a size such as 24G, 512 MiB or 1.5gb, up to 1024T");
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
