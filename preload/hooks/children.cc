// Only a process's parent learns how it ended, and that is often a launcher. These hooks pass on
// what it learns. They may run in a signal handler.
#include <dlfcn.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <array>
#include <atomic>

#include "preload/core/call.h"
#include "preload/core/control_client.h"
#include "preload/core/modules.h"

namespace vramtrace::preload {
namespace {

enum Function : uint8_t { kWait, kWaitPid, kWait3, kWait4, kWaitId, kFunctions };
constexpr std::array<const char*, kFunctions> kNames = {"wait", "waitpid", "wait3", "wait4",
                                                        "waitid"};
constinit std::array<std::atomic<void*>, kFunctions> originals{};

template <typename Signature = void>
Signature* Original(Function function) {
  std::atomic<void*>& original = originals[function];
  if (original == nullptr) original = LibcDlsym()(RTLD_NEXT, kNames[function]);
  return reinterpret_cast<Signature*>(original.load());
}

// A signal handler must not be the one to look them up.
[[gnu::constructor]] void FindOriginals() {
  for (const Function function : {kWait, kWaitPid, kWait3, kWait4, kWaitId}) Original(function);
}

template <typename Call>
pid_t Watch(int* status, Call call) {
  int own = 0;
  if (status == nullptr) status = &own;
  const pid_t child = call(status);
  if (child > 0 && (WIFEXITED(*status) || WIFSIGNALED(*status))) NotifyOfChild(child, *status);
  return child;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved.
#pragma GCC visibility push(default)
extern "C" {

pid_t wait(int* status) { return Watch(status, Original<decltype(wait)>(kWait)); }

pid_t waitpid(pid_t pid, int* status, int options) {
  return Watch(
      status, [=](int* into) { return Original<decltype(waitpid)>(kWaitPid)(pid, into, options); });
}

pid_t wait3(int* status, int options, rusage* usage) noexcept {
  return Watch(status,
               [=](int* into) { return Original<decltype(wait3)>(kWait3)(into, options, usage); });
}

pid_t wait4(pid_t pid, int* status, int options, rusage* usage) noexcept {
  return Watch(status, [=](int* into) {
    return Original<decltype(wait4)>(kWait4)(pid, into, options, usage);
  });
}

int waitid(idtype_t type, id_t id, siginfo_t* info, int options) {
  const int result = Original<decltype(waitid)>(kWaitId)(type, id, info, options);
  if (result != 0 || info == nullptr || info->si_pid == 0 || (options & WNOWAIT) != 0)
    return result;
  if (info->si_code == CLD_EXITED) {
    NotifyOfChild(info->si_pid, W_EXITCODE(info->si_status, 0));
  } else if (info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED) {
    NotifyOfChild(info->si_pid, W_EXITCODE(0, info->si_status));
  }
  return result;
}

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace vramtrace::preload
