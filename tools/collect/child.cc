#include "tools/collect/child.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "trace_format/bytes.h"

namespace vramtrace {

Child::Child(std::vector<std::string> command, Timeout timeout)
    : name_(command.front()),
      timeout_(timeout),
      errors_(Checked(memfd_create("errors", MFD_CLOEXEC), name_)),
      piece_(256 * kKiB) {
  std::array<int, 2> ends{};
  Checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), name_);
  socket_ = Descriptor(ends[0]);
  const Descriptor theirs(ends[1]);
  const timeval limit{.tv_sec = timeout.count(), .tv_usec = 0};
  Checked(setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit), name_);

  std::vector<char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t streams{};
  posix_spawn_file_actions_init(&streams);
  posix_spawn_file_actions_adddup2(&streams, theirs.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&streams, theirs.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&streams, errors_.get(), STDERR_FILENO);
  const int error = posix_spawnp(&pid_, words[0], &streams, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&streams);
  if (error == ENOENT) throw ChildFailure(name_ + " is not installed, or not on PATH");
  if (error != 0) throw ChildFailure(absl::StrCat(name_, ": ", std::strerror(error)));
}

Child::~Child() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Child::Send(std::string_view text) {
  (void)send(socket_.get(), text.data(), text.size(), MSG_NOSIGNAL);
}

std::string_view Child::Receive() {
  const ssize_t size = TEMP_FAILURE_RETRY(recv(socket_.get(), piece_.data(), piece_.size(), 0));
  if (size < 0 && errno == EAGAIN)
    throw ChildFailure(absl::StrCat("no answer for ", timeout_.count(), " s"));
  return {piece_.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

void Child::Wait() {
  int status = 0;
  Checked(waitpid(std::exchange(pid_, 0), &status, 0), name_);
  if (status == 0) return;
  if (WIFSIGNALED(status))
    throw ChildFailure(absl::StrCat(name_, " was ended by signal ", WTERMSIG(status)), true);
  constexpr int kExitAfterSigterm = 128 + SIGTERM;  // Of a program that cleans up first.
  const std::string complaint = LastComplaint();
  throw ChildFailure(
      complaint.empty() ? absl::StrCat("it ended with status ", WEXITSTATUS(status)) : complaint,
      WEXITSTATUS(status) == kExitAfterSigterm);
}

std::string Child::LastComplaint() const {
  std::array<char, 2 * kKiB> bytes{};
  const off_t end = lseek(errors_.get(), 0, SEEK_END);
  const ssize_t size =
      pread(errors_.get(), bytes.data(), bytes.size(), std::max<off_t>(end - std::ssize(bytes), 0));
  const std::string text(absl::StripAsciiWhitespace(
      std::string(bytes.data(), static_cast<size_t>(std::max<ssize_t>(size, 0)))));
  // A complaint may go on in indented lines.
  size_t start = text.rfind('\n');
  while (start != std::string::npos && start > 0 && absl::ascii_isspace(text[start + 1]))
    start = text.rfind('\n', start - 1);
  std::string complaint = text.substr(start + 1);
  std::ranges::replace_if(complaint, absl::ascii_isspace, ' ');
  absl::RemoveExtraAsciiWhitespace(&complaint);
  return complaint;
}

void StreamFrom(std::vector<std::string> command, Timeout timeout, const Sink& sink) {
  Child child(std::move(command), timeout);
  for (std::string_view piece; !(piece = child.Receive()).empty();) sink(piece);
  child.Wait();
}

std::string OutputOf(std::vector<std::string> command, Timeout timeout) {
  std::string output;
  StreamFrom(std::move(command), timeout, [&output](std::string_view piece) { output += piece; });
  return output;
}

}  // namespace vramtrace
