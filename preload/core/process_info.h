#ifndef VRAMTRACE_PRELOAD_CORE_PROCESS_INFO_H_
#define VRAMTRACE_PRELOAD_CORE_PROCESS_INFO_H_

#include <string>

#include "trace_format/write/records.h"

namespace vramtrace::preload {

// Jobs carry tokens, so this holds no arguments, and only variables from an allow-list.
records::Process DescribeProcess();

// "python train.py" or "python -m trainer", without the job's own arguments. `process` is a pid or
// "self".
std::string ProgramOf(const std::string& process);

// The name is unique across hosts, restarts and exec.
std::string NewTracePath(const records::Process& process);

int64_t UnixMicroseconds();

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_CORE_PROCESS_INFO_H_
