#include "tools/run/job.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <string>
#include <utility>

#include "tools/base/descriptor.h"
#include "tools/run/group_signal_detector.h"

namespace vramtrace {
namespace {

// As a shell has them.
constexpr int kExitNotExecutable = 126;
constexpr int kExitNotFound = 127;
constexpr int kExitSignalBase = 128;

// Takes the default action of a signal that is blocked.
void RaiseDefault(int signal) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  (void)std::signal(signal, SIG_DFL);
  (void)raise(signal);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  sigprocmask(SIG_BLOCK, &only, nullptr);
}

// So that a pipe's other end sees the job close its own. Standard error carries our answer.
void CloseInheritedDescriptors() {
  KeepOnlyStandardError();
  // Those that we inherited are the ones that survive an exec.
  std::error_code without_proc;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", without_proc)) {
    const int descriptor = std::stoi(entry.path().filename());
    if (descriptor > STDERR_FILENO && fcntl(descriptor, F_GETFD) == 0) close(descriptor);
  }
}

JobResult Start(std::span<char*> command, const sigset_t& mask, sighandler_t on_child) {
  std::array<int, 2> report{};
  if (pipe2(report.data(), O_CLOEXEC) != 0) return {.start_error = errno};
  const pid_t parent = getpid();
  JobResult job{.pid = fork()};
  if (job.pid == 0) {
    // SIGKILL cannot be passed on. The kernel forgets this if the job changes its user, and then
    // the detector steps in.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) (void)raise(SIGKILL);
    (void)std::signal(SIGCHLD, on_child);
    sigprocmask(SIG_SETMASK, &mask, nullptr);
    execvp(command[0], command.data());
    const int error = errno;
    _exit(write(report[1], &error, sizeof error) > 0 ? kExitNotFound : kExitNotExecutable);
  }
  if (job.pid < 0) job.start_error = errno;
  close(report[1]);
  if (read(report[0], &job.start_error, sizeof job.start_error) > 0) waitpid(job.pid, nullptr, 0);
  close(report[0]);
  return job;
}

// True once the job has ended.
bool Reap(JobResult& job) {
  while (waitpid(job.pid, &job.wait_status, WNOHANG | WUNTRACED) > 0) {
    if (!WIFSTOPPED(job.wait_status)) return true;
    // A shell has to see us stop with the job. Whoever sends SIGSTOP to the job alone will also
    // continue it alone.
    if (WSTOPSIG(job.wait_status) != SIGSTOP) RaiseDefault(WSTOPSIG(job.wait_status));
  }
  return false;
}

}  // namespace

JobResult RunJob(std::span<char*> command, const JobHooks& hooks) {
  sigset_t all;
  sigset_t original;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, &original);
  // If SIGCHLD were left ignored, the job's exit status would be discarded.
  const sighandler_t on_child = std::signal(SIGCHLD, SIG_DFL);

  JobResult job = Start(command, original, on_child);
  if (job.start_error != 0) return job;
  CloseInheritedDescriptors();
  const GroupSignalDetector detector(command, job.pid);
  hooks.on_start();
  for (bool was_warned = false; !Reap(job);) {
    siginfo_t info{};
    const int signal = sigwaitinfo(&all, &info);
    if (signal > 0 && signal != SIGCHLD && !detector.AlsoGot(signal) && info.si_pid != job.pid) {
      kill(job.pid, signal);
    }
    if ((signal == SIGTERM || signal == SIGUSR1) && !std::exchange(was_warned, true))
      hooks.on_warning();
  }

  // Signals that were meant for the job end with it. A new Ctrl-C may cut our answer short.
  for (constexpr timespec kNoWait{}; sigtimedwait(&all, nullptr, &kNoWait) > 0;) {
  }
  sigaddset(&original, SIGPIPE);
  sigaddset(&original, SIGXFSZ);
  sigprocmask(SIG_SETMASK, &original, nullptr);
  return job;
}

int EndAsJobDid(const JobResult& job) {
  if (job.start_error != 0) return job.start_error == ENOENT ? kExitNotFound : kExitNotExecutable;
  if (!WIFSIGNALED(job.wait_status)) return WEXITSTATUS(job.wait_status);
  // Our core would overwrite the job's.
  constexpr rlimit kNoCore{};
  setrlimit(RLIMIT_CORE, &kNoCore);
  RaiseDefault(WTERMSIG(job.wait_status));
  return kExitSignalBase + WTERMSIG(job.wait_status);
}

}  // namespace vramtrace
