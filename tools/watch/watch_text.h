#ifndef VRAMTRACE_TOOLS_WATCH_WATCH_TEXT_H_
#define VRAMTRACE_TOOLS_WATCH_WATCH_TEXT_H_

#include <cstddef>
#include <span>
#include <string>

#include "tools/render/lines.h"
#include "tools/watch/live_status.h"

namespace vramtrace {

// At most `height` lines: any alarm, a row for each GPU, and the one GPU that matters most in full.
Lines WatchScreen(const std::string& title, std::span<const LiveStatus* const> job, size_t height);

// Printable, and of at most `width` characters.
Line CutToWidth(const Line& line, size_t width);

// For a log: a line for each of the process's GPUs, and those of any alarm.
Lines WatchLog(const LiveStatus& status);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_WATCH_WATCH_TEXT_H_
