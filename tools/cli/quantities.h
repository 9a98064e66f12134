#ifndef VRAMTRACE_TOOLS_CLI_QUANTITIES_H_
#define VRAMTRACE_TOOLS_CLI_QUANTITIES_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"

namespace vramtrace {

// "24G", "24 GiB", "1.5gb": all are powers of 1024, as GPUs are sold. A bare number is bytes.
absl::StatusOr<uint64_t> ParseSize(const std::string& text);

// "12.5", "90s", "1m30s" or "1:02:03", in microseconds.
std::optional<int64_t> ParseTime(const std::string& text);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_CLI_QUANTITIES_H_
