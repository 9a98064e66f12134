#include "preload/recorder.h"

#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>

#include "preload/brief_lock.h"
#include "preload/marks.h"
#include "preload/notices.h"
#include "preload/process_info.h"
#include "preload/settings.h"
#include "trace_format/no_cancel.h"

namespace vramtrace::preload {
namespace {

// Never destroyed: frees keep coming while the process exits.
struct State {
  BriefLock mutex;
  TraceWriter* writer = nullptr;
  Recording* recording = nullptr;
  pid_t pid = 0;
  bool stopped = false;
};

constinit State state;
constinit thread_local bool inside = false;

void Start() {
  const define::Process process = DescribeProcess();
  state.pid = getpid();
  state.writer = new TraceWriter(NewTracePath(process), process, GetSettings().max_bytes);
  state.recording = new Recording(*state.writer);
  AddEarlyMark(*state.recording);
  NotifyOfTrace(Notice::Type::kStarted, state.writer->path());
}

void CountLost(RecorderAccess::Purpose purpose) {
  if (purpose.is_event && state.writer != nullptr) state.writer->CountLostEvent();
}

void SayStopped(int error) {
  const NoCancel no_cancel;
  // Writing to a closed pipe would kill the job, and to a full one block it.
  pollfd standard_error{.fd = STDERR_FILENO, .events = POLLOUT, .revents = 0};
  if (poll(&standard_error, 1, 0) != 1 || standard_error.revents != POLLOUT) return;
  dprintf(STDERR_FILENO, "vramtrace: cannot record in %s: %s. The job runs on untraced. %s\n",
          GetSettings().folder.data(), std::strerror(error),
          error == EFBIG
              ? "Raise `ulimit -f`, or `vramtrace run --max-size`."
              : "To choose another folder, use `vramtrace run -o DIR` or set VRAMTRACE_OUTPUT.");
}

// If another thread was in mid-step, the parent's objects have to be left as they are.
void ForgetParent() {
  const KeepErrno keep_errno;
  if (state.writer != nullptr && !state.mutex.is_held()) state.writer->LetGo();
  new (&state) State();
  ForgetThread();
}

void FinishAtExit(int status, void* /*unused*/) {
  RecorderAccess access;
  // A child made by vfork or a raw clone has not been through ForgetParent.
  if (!access.has_lock() || state.pid != getpid()) return;
  const auto finish = [status](Recording& recording) {
    recording.writer().Finish({.exit_code = status & 0xff, .unix_us = UnixMicroseconds()});
    recording.writer().Safeguard();
  };
  access.Run({.may_start = false, .is_event = false}, finish);
  if (state.stopped && state.writer != nullptr) state.writer->Abandon();
}

// Handlers run in reverse order and this one is registered before main, so it runs after every
// destructor. Unlike atexit, on_exit is not tied to this library's own finalisation.
[[gnu::constructor]] void WatchProcess() {
  pthread_atfork(nullptr, nullptr, ForgetParent);
  on_exit(FinishAtExit, nullptr);
}

}  // namespace

RecorderAccess::RecorderAccess() noexcept : entered_(!inside) {
  if (!entered_) return;
  inside = true;
  state.mutex.lock();
}

RecorderAccess::~RecorderAccess() {
  if (entered_) {
    state.mutex.unlock();
    inside = false;
  }
}

Recording* RecorderAccess::Get(Purpose purpose) const {
  if (!entered_) return nullptr;
  if (state.stopped) {
    CountLost(purpose);
    return nullptr;
  }
  if (state.recording == nullptr && purpose.may_start && !GetSettings().disabled) Start();
  return state.recording;
}

void RecorderAccess::Stop(Purpose purpose, int error) noexcept {
  state.stopped = true;
  if (state.writer != nullptr) state.writer->Stop(error);
  CountLost(purpose);
  SayStopped(error);
}

}  // namespace vramtrace::preload
