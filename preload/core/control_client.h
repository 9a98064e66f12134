#ifndef VRAMTRACE_PRELOAD_CORE_CONTROL_CLIENT_H_
#define VRAMTRACE_PRELOAD_CORE_CONTROL_CLIENT_H_

#include <sys/types.h>

#include <string>

#include "trace_format/control_message.h"
#include "trace_format/write/file.h"

// Tells `vramtrace run` what happens, if it is listening. These keep errno, and hold no socket
// afterwards. Call them with no lock held.
namespace vramtrace::preload {

// Never waits. False if the process had no descriptor to spare, so that it is worth trying again.
bool NotifyOfTrace(ControlMessage::Type type, const std::string& path, int error = 0) noexcept;
// Never waits, and is safe in a signal handler.
void NotifyOfChild(pid_t child, int wait_status) noexcept;

// A File::Opener, for a process that may no longer write to the trace's folder.
int AskRunToOpen(const std::string& path, File::Mode mode) noexcept;

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_CORE_CONTROL_CLIENT_H_
