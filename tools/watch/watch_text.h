#ifndef VRAMTRACE_TOOLS_WATCH_WATCH_TEXT_H_
#define VRAMTRACE_TOOLS_WATCH_WATCH_TEXT_H_

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "tools/watch/live_status.h"

namespace vramtrace {

// At most `height` lines: any alarm, a row for each GPU, and the one GPU that matters most in full.
std::vector<std::string> WatchScreen(const std::string& title,
                                     std::span<const LiveStatus* const> job, size_t height);

// Printable, and of at most `width` characters.
std::string CutToWidth(const std::string& line, size_t width);

// For a log: a line for each of the process's GPUs, and those of any alarm.
std::vector<std::string> WatchLog(const LiveStatus& status);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_WATCH_WATCH_TEXT_H_
