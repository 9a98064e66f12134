#ifndef VRAMTRACE_TOOLS_CLI_NOTHING_RECORDED_H_
#define VRAMTRACE_TOOLS_CLI_NOTHING_RECORDED_H_

#include <span>
#include <string>

namespace vramtrace {

// Why `run` found no trace of this command, and what to do instead.
std::string WhyNothingWasRecorded(std::span<char*> command);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_CLI_NOTHING_RECORDED_H_
