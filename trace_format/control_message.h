#ifndef VRAMTRACE_TRACE_FORMAT_CONTROL_MESSAGE_H_
#define VRAMTRACE_TRACE_FORMAT_CONTROL_MESSAGE_H_

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstdint>
#include <string_view>

namespace vramtrace {

// Holds SOCKET/TOKEN. Any user can see and reach the socket on which `vramtrace run` listens, so
// the token shows that a sender is of the job, whichever user it has become.
inline constexpr const char* kControlVariable = "VRAMTRACE_NOTICES";

// What a process of the job tells `run`, in one packet: this, and then a trace's path. Nothing in a
// trace depends on a message arriving, except how a process ended.
struct ControlMessage {
  enum class Type : uint8_t {
    kStarted,
    kFailed,
    kReaped,
    kCannotRecord,
    kStartedUnderInnerRun,
    // From a process that has dropped its privileges. The reply carries the trace's descriptor.
    kCreateTrace,
    kReopenTrace,
  };
  using Token = std::array<char, 32>;

  Token token = {};
  Type type = Type::kStarted;
  std::array<char, 3> padding = {};
  int32_t sender = 0;
  int32_t child = 0;   // The one that was reaped.
  int32_t status = 0;  // Its wait status, or an errno.
};

// Sends to the `run` that `variable` names. It never waits, and is safe in a signal handler.
// Returns the connection, which the caller closes, or -1 with errno set.
int SendControlMessage(std::string_view variable, ControlMessage message,
                       std::string_view trace) noexcept;

// It is in the abstract namespace, and so leaves no file behind.
sockaddr_un ControlAddress(std::string_view socket_name) noexcept;

void SendDescriptor(int connection, int descriptor) noexcept;
// Returns -1 if none has come.
int ReceiveDescriptor(int connection) noexcept;

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_CONTROL_MESSAGE_H_
