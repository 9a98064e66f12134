#include "trace_format/control_message.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>

namespace vramtrace {
namespace {

// A packet of one byte, with room for one descriptor beside it.
struct DescriptorPacket {
  DescriptorPacket() {
    message.msg_iov = &part;
    message.msg_iovlen = 1;
    message.msg_control = control.data();
    message.msg_controllen = control.size();
  }

  char byte = 0;
  iovec part{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{};
};

}  // namespace

sockaddr_un ControlAddress(std::string_view socket_name) noexcept {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  socket_name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
  return address;
}

int SendControlMessage(std::string_view variable, ControlMessage message,
                       std::string_view trace) noexcept {
  const size_t slash = variable.find('/');
  errno = EINVAL;
  if (slash == std::string_view::npos) return -1;
  variable.substr(slash + 1).copy(message.token.data(), message.token.size());
  message.sender = getpid();
  const int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (connection < 0) return -1;

  const sockaddr_un address = ControlAddress(variable.substr(0, slash));
  std::array<iovec, 2> parts = {
      {{&message, sizeof message}, {const_cast<char*>(trace.data()), trace.size()}}};
  msghdr packet{};
  packet.msg_iov = parts.data();
  packet.msg_iovlen = parts.size();
  if (connect(connection, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
      sendmsg(connection, &packet, MSG_NOSIGNAL) > 0) {
    return connection;
  }
  close(connection);
  return -1;
}

void SendDescriptor(int connection, int descriptor) noexcept {
  DescriptorPacket packet;
  cmsghdr* rights = CMSG_FIRSTHDR(&packet.message);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  rights->cmsg_len = CMSG_LEN(sizeof descriptor);
  std::memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
  sendmsg(connection, &packet.message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

int ReceiveDescriptor(int connection) noexcept {
  DescriptorPacket packet;
  int descriptor = -1;
  if (recvmsg(connection, &packet.message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT) <= 0) return -1;
  const cmsghdr* rights = CMSG_FIRSTHDR(&packet.message);
  if (rights != nullptr && rights->cmsg_len == CMSG_LEN(sizeof descriptor)) {
    std::memcpy(&descriptor, CMSG_DATA(rights), sizeof descriptor);
  }
  return descriptor;
}

}  // namespace vramtrace
