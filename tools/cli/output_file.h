#ifndef VRAMTRACE_TOOLS_CLI_OUTPUT_FILE_H_
#define VRAMTRACE_TOOLS_CLI_OUTPUT_FILE_H_

#include <functional>
#include <string>
#include <string_view>

#include "tools/base/byte_sink.h"

namespace vramtrace {

// Has `produce` write the file at `path`, or standard output for "-". Both return an exit status.
//
// Every file of this kind starts with `opening`, which `produce` has to write. That is how we know
// our own: any other file that holds something is refused, before `produce` is called. The file
// appears whole or not at all. Like the trace whose text it holds, it is for its owner alone.
int WriteOutput(const std::string& path, std::string_view opening,
                const std::function<int(const ByteSink&)>& produce);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_CLI_OUTPUT_FILE_H_
