#include "preload/core/control_client.h"

#include <poll.h>
#include <unistd.h>

#include <cerrno>

#include "preload/core/keep_errno.h"
#include "preload/core/settings.h"
#include "trace_format/write/no_cancel.h"

namespace vramtrace::preload {
namespace {

// Calls `await_reply` with the connection. False if there was no descriptor for one.
template <typename AwaitReply>
bool Send(const ControlMessage& message, std::string_view trace, AwaitReply await_reply) {
  const Settings& settings = GetSettings();
  if (settings.disabled) return true;
  const KeepErrno keep_errno;
  const NoCancel no_cancel;
  const int connection = SendControlMessage(settings.notices.data(), message, trace);
  if (connection < 0) return errno != EMFILE && errno != ENFILE;
  await_reply(connection);
  close(connection);
  return true;
}

void AwaitNothing(int /*connection*/) {}

}  // namespace

bool NotifyOfTrace(ControlMessage::Type type, const std::string& path, int error) noexcept {
  return Send({.type = type, .status = error}, path, AwaitNothing);
}

void NotifyOfChild(pid_t child, int wait_status) noexcept {
  Send({.type = ControlMessage::Type::kReaped, .child = child, .status = wait_status}, {},
       AwaitNothing);
}

int AskRunToOpen(const std::string& path, File::Mode mode) noexcept {
  constexpr int kPatienceMs = 2000;
  const ControlMessage::Type type = mode == File::Mode::kCreate
                                        ? ControlMessage::Type::kCreateTrace
                                        : ControlMessage::Type::kReopenTrace;
  int descriptor = -1;
  Send({.type = type}, path, [&descriptor](int connection) {
    pollfd reply{.fd = connection, .events = POLLIN, .revents = 0};
    poll(&reply, 1, kPatienceMs);
    descriptor = ReceiveDescriptor(connection);
  });
  return descriptor;
}

}  // namespace vramtrace::preload
