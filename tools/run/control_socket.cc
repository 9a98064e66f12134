#include "tools/run/control_socket.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <random>
#include <utility>

#include "absl/strings/str_cat.h"

namespace vramtrace {
namespace {

// A sender writes just after it connects, unless it is stopped in between.
constexpr timeval kPatienceWithSender{.tv_sec = 1, .tv_usec = 0};
constexpr timeval kPatienceWithOtherUser{.tv_sec = 0, .tv_usec = 200'000};

// We may have been started with a standard stream closed, and the job must find it so.
int AboveStandardStreams(int descriptor) {
  const int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(descriptor);
  return moved;
}

std::string RandomDigits(size_t count) {
  std::random_device random;
  std::string digits;
  while (digits.size() < count) absl::StrAppend(&digits, absl::Hex(random(), absl::kZeroPad8));
  return digits;
}

std::optional<ReceivedMessage> Receive(Descriptor connection, std::string_view token) {
  ucred sender{};
  socklen_t size = sizeof sender;
  if (getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &sender, &size) != 0)
    return std::nullopt;
  // A stranger who connects and says nothing must not hold up the job's messages for long.
  const timeval timeout = sender.uid == geteuid() ? kPatienceWithSender : kPatienceWithOtherUser;
  setsockopt(connection.get(), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  struct {
    ControlMessage message;
    std::array<char, PATH_MAX + 1> trace{};
  } packet;
  ControlMessage& message = packet.message;
  if (recv(connection.get(), &packet, sizeof message + PATH_MAX, 0) <
          static_cast<ssize_t>(sizeof message) ||
      !std::ranges::equal(message.token, token)) {
    return std::nullopt;
  }
  if (message.sender != sender.pid) message.sender = message.child = 0;
  return ReceivedMessage{message, packet.trace.data(), std::move(connection)};
}

}  // namespace

ControlSocket::ControlSocket()
    : name_("vramtrace-" + RandomDigits(16)),
      token_(RandomDigits(ControlMessage::Token().size())),
      socket_(AboveStandardStreams(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0))),
      closing_(AboveStandardStreams(eventfd(0, 0))) {
  const sockaddr_un address = ControlAddress(name_);
  if (bind(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(socket_, SOMAXCONN) != 0) {
    close(std::exchange(socket_, -1));
  }
}

ControlSocket::~ControlSocket() {
  close(socket_);
  close(closing_);
}

std::optional<ReceivedMessage> ControlSocket::Take(absl::Duration timeout) const {
  std::array<pollfd, 2> sources = {{{socket_, POLLIN, 0}, {closing_, POLLIN, 0}}};
  poll(sources.data(), sources.size(), static_cast<int>(absl::ToInt64Milliseconds(timeout)));
  for (int line = 0; (line = accept4(socket_, nullptr, nullptr, SOCK_CLOEXEC)) >= 0;) {
    if (std::optional<ReceivedMessage> message = Receive(Descriptor(line), token_)) return message;
  }
  return std::nullopt;
}

void ControlSocket::Close() const { eventfd_write(closing_, 1); }

}  // namespace vramtrace
