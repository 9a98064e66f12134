#ifndef VRAMTRACE_TOOLS_RUN_RECORDER_LIBRARY_H_
#define VRAMTRACE_TOOLS_RUN_RECORDER_LIBRARY_H_

#include <filesystem>

namespace vramtrace {

inline constexpr const char* kRecorderName = "libvramtrace.so";

// A path to the recorder that LD_PRELOAD can hold, and that a root job can still read after it has
// dropped its privileges. Where the installed one is neither, it is a copy in a temporary folder.
// Throws std::runtime_error with words for the user.
std::filesystem::path PreloadableRecorder();

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_RUN_RECORDER_LIBRARY_H_
