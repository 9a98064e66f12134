#ifndef VRAMTRACE_TOOLS_CLI_OUTPUT_FILE_H_
#define VRAMTRACE_TOOLS_CLI_OUTPUT_FILE_H_

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "tools/base/byte_sink.h"

namespace vramtrace {

// A file that holds text of the job's is for its owner alone, as the trace is.
enum class Readers : uint8_t { kOwner, kByUmask };

// Has `produce` write the file at `path`, or standard output for "-". Both return an exit status.
//
// Every file of this kind starts with `opening`, which `produce` has to write. That is how we know
// our own: any other file that holds something is refused, before `produce` is called. The file
// appears whole or not at all.
int WriteOutput(const std::string& path, std::string_view opening,
                const std::function<int(const ByteSink&)>& produce,
                Readers readers = Readers::kOwner);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_CLI_OUTPUT_FILE_H_
