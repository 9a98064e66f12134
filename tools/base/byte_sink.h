#ifndef VRAMTRACE_TOOLS_BASE_BYTE_SINK_H_
#define VRAMTRACE_TOOLS_BASE_BYTE_SINK_H_

#include <functional>
#include <string_view>

namespace vramtrace {

// Takes an output's next bytes. It throws if they cannot be written.
using ByteSink = std::function<void(std::string_view)>;

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_BASE_BYTE_SINK_H_
