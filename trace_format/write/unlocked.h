#ifndef VRAMTRACE_TRACE_FORMAT_WRITE_UNLOCKED_H_
#define VRAMTRACE_TRACE_FORMAT_WRITE_UNLOCKED_H_

#include <functional>

namespace vramtrace {

// Runs `file_calls` with the lock that guards a writer released.
using Unlocked = std::function<void(const std::function<void()>& file_calls)>;
inline void WithoutUnlocking(const std::function<void()>& file_calls) { file_calls(); }

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_WRITE_UNLOCKED_H_
