#ifndef VRAMTRACE_PRELOAD_CORE_READ_FILE_H_
#define VRAMTRACE_PRELOAD_CORE_READ_FILE_H_

#include <cstddef>
#include <string>

namespace vramtrace::preload {

// Empty unless `path` is a regular file of at most `limit` bytes. Reading a pipe or a terminal
// would steal the job's input.
std::string ReadFile(const std::string& path, size_t limit);

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_CORE_READ_FILE_H_
