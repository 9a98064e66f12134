#ifndef VRAMTRACE_TOOLS_IMPORT_LOG_MATCHER_H_
#define VRAMTRACE_TOOLS_IMPORT_LOG_MATCHER_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "tools/import/log/process_parser.h"

namespace vramtrace::logs {

// The latest few KiB that one process has said.
struct Window {
  std::string text;
  std::vector<std::pair<size_t, uint64_t>> lines;  // Where each starts in `text`, and its number.
  size_t matched = 0;                              // Rules have been tried up to here.
  uint64_t dropped = 0;                            // How much came before `text`.
};

// Tries every format's rules on windows. One pass finds the anchors, and a rule sees only a bounded
// stretch around its own, so time is linear.
class Matcher {
 public:
  // Leaves in the window only what later matches may need.
  void Run(Window& window, ProcessParser& parser, bool is_end);

 private:
  void Normalize(std::string_view text);
  void TryRulesAt(size_t at, const Window& window, ProcessParser& parser);

  std::string normalized_;
  std::vector<uint32_t> sources_;  // Where each of its characters is in the window.
};

}  // namespace vramtrace::logs

#endif  // VRAMTRACE_TOOLS_IMPORT_LOG_MATCHER_H_
