#ifndef VRAMTRACE_TOOLS_IMPORT_LOG_PREFIXES_H_
#define VRAMTRACE_TOOLS_IMPORT_LOG_PREFIXES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace vramtrace::logs {

// Whose line it is, where a launcher says so.
struct Label {
  std::string text;  // Empty if there is none.
  std::optional<int> rank = std::nullopt;
  std::optional<uint32_t> pid = std::nullopt;
};

struct Prefix {
  Label label;
  bool has_time = false;
  bool time_precedes_label = false;
};

// Takes quoting marks, times and labels off the start of `line`. srun's bare "3: " looks like the
// rest of a wrapped line, so it counts only if `may_be_numbered`.
Prefix TakePrefix(std::string_view& line, bool may_be_numbered);

// Where PyTorch's label starts another line inside a collapsed one; npos if nowhere.
size_t NextLabel(std::string_view text);

}  // namespace vramtrace::logs

#endif  // VRAMTRACE_TOOLS_IMPORT_LOG_PREFIXES_H_
