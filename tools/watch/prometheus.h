#ifndef VRAMTRACE_TOOLS_WATCH_PROMETHEUS_H_
#define VRAMTRACE_TOOLS_WATCH_PROMETHEUS_H_

#include <span>
#include <string>
#include <string_view>

#include "tools/watch/live_status.h"

namespace vramtrace {

inline constexpr std::string_view kPrometheusOpening = "# Written by vramtrace watch.\n";

// The job's figures in Prometheus's text format. They hold no source, path or command line.
std::string RenderPrometheus(std::span<const LiveStatus* const> job);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_WATCH_PROMETHEUS_H_
