#include "tools/run/group_signal_detector.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

namespace vramtrace {
namespace {

// `pkill vramtrace` must not hit the detector, or the signal would not be passed on.
void TakeAnotherName(std::span<char*> arguments) {
  constexpr const char* kName = "signal-witness";
  prctl(PR_SET_NAME, kName);
  char* begin = program_invocation_name;
  char* end = arguments.back() + std::strlen(arguments.back());
  std::strncpy(begin, kName, end - begin);  // This also blanks the rest.
}

[[noreturn]] void Answer(int socket, pid_t job) {
  // It must keep none of the job's pipes open.
  dup2(socket, STDIN_FILENO);
  closefrom(STDOUT_FILENO);
  for (int signal = 0; read(STDIN_FILENO, &signal, sizeof signal) == sizeof signal;) {
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, signal);
    constexpr timespec kTimeout{.tv_sec = 0, .tv_nsec = 50'000'000};
    const bool got = TEMP_FAILURE_RETRY(sigtimedwait(&wanted, nullptr, &kTimeout)) == signal;
    send(STDIN_FILENO, &got, sizeof got, MSG_NOSIGNAL);
  }
  kill(job, SIGKILL);  // Only our parent's death closes the socket while we live.
  _exit(0);
}

}  // namespace

GroupSignalDetector::GroupSignalDetector(std::span<char*> arguments, pid_t job) {
  std::array<int, 2> sockets{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets.data()) != 0) return;
  pid_ = fork();
  if (pid_ == 0) {
    TakeAnotherName(arguments);
    Answer(sockets[1], job);
  }
  close(sockets[1]);
  socket_ = sockets[0];
}

GroupSignalDetector::~GroupSignalDetector() {
  if (pid_ > 0) {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }
  close(socket_);
}

bool GroupSignalDetector::AlsoGot(int signal) const {
  bool got = false;
  return send(socket_, &signal, sizeof signal, MSG_NOSIGNAL) > 0 &&
         read(socket_, &got, sizeof got) > 0 && got;
}

}  // namespace vramtrace
