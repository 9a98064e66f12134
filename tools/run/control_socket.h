#ifndef VRAMTRACE_TOOLS_RUN_CONTROL_SOCKET_H_
#define VRAMTRACE_TOOLS_RUN_CONTROL_SOCKET_H_

#include <optional>
#include <string>

#include "absl/time/time.h"
#include "tools/base/descriptor.h"
#include "trace_format/control_message.h"

namespace vramtrace {

struct ReceivedMessage : ControlMessage {
  std::string trace;
  Descriptor connection;  // For a reply.
};

// The socket to which a job's processes send their messages. Only those with its token are taken.
// If it cannot be made, none ever come.
class ControlSocket {
 public:
  ControlSocket();
  ControlSocket(const ControlSocket&) = delete;
  ControlSocket& operator=(const ControlSocket&) = delete;
  ~ControlSocket();

  // The value for kControlVariable.
  std::string variable() const { return name_ + "/" + token_; }

  // The next message, if one comes in time. Its pids are 0 if they are another namespace's.
  std::optional<ReceivedMessage> Take(absl::Duration timeout) const;
  // From any thread: Take gives what has come, and then waits no more.
  void Close() const;

 private:
  std::string name_;
  std::string token_;
  int socket_;
  int closing_;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_RUN_CONTROL_SOCKET_H_
