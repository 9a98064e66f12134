#ifndef VRAMTRACE_TOOLS_IMPORT_LOG_LINES_H_
#define VRAMTRACE_TOOLS_IMPORT_LOG_LINES_H_

#include <functional>
#include <string_view>

#include "absl/status/status.h"
#include "trace_format/read/input_file.h"

namespace vramtrace::logs {

// A line, or a few KiB of a long one.
struct Piece {
  std::string_view text;
  bool starts_line;
  bool ends_line;  // False at the end of a log that has no final newline.
};

// Calls `visit` with the text as a terminal would have got it: decoded, out of any JSON, and with
// no color codes. Takes constant memory.
absl::Status ReadLines(InputFile& file, const std::function<void(const Piece&)>& visit);

}  // namespace vramtrace::logs

#endif  // VRAMTRACE_TOOLS_IMPORT_LOG_LINES_H_
