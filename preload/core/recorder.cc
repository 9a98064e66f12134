#include "preload/core/recorder.h"

#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <utility>

#include "preload/core/control_client.h"
#include "preload/core/failed_children.h"
#include "preload/core/process_info.h"
#include "preload/core/settings.h"
#include "preload/core/spin_lock.h"
#include "trace_format/write/no_cancel.h"

namespace vramtrace::preload {
namespace {

using FlushNeed = TraceWriter::FlushNeed;

constexpr long kFlushPollNs = 100'000;

// Never destroyed: frees keep coming while the process exits.
struct State {
  SpinLock mutex;
  std::atomic<bool> has_tried_to_start = false;
  TraceWriter* writer = nullptr;
  Recording* recording = nullptr;
  pid_t pid = 0;
  bool stopped = false;

  uint64_t flushes_begun = 0;
  uint64_t flushes_ended = 0;
  int flush_error = 0;

  std::atomic<bool> has_announced_trace = false;
  std::atomic<bool> has_announced_error = false;
  std::atomic<bool> has_printed_error = false;
};

struct Thread {
  bool is_inside = false;
  bool will_flush = false;
  uint64_t skipped_events = 0;
};

constinit State state;
constinit thread_local Thread this_thread;

// Holds the recorder's lock, other than during Unlocked.
class Inside {
 public:
  Inside() {
    this_thread.is_inside = true;
    state.mutex.lock();
  }
  Inside(const Inside&) = delete;
  Inside& operator=(const Inside&) = delete;
  ~Inside() {
    state.mutex.unlock();
    this_thread.is_inside = false;
  }

  static void Unlocked(const std::function<void()>& calls) {
    struct Release {
      Release() { state.mutex.unlock(); }
      ~Release() { state.mutex.lock(); }
    } const release;
    calls();
  }
};

void PrintError(int error, bool is_final) {
  const NoCancel no_cancel;
  // Writing to a closed pipe would kill the job, and to a full one block it.
  pollfd standard_error{.fd = STDERR_FILENO, .events = POLLOUT, .revents = 0};
  if (poll(&standard_error, 1, 0) != 1 || standard_error.revents != POLLOUT) return;
  if (error == TraceWriter::kShortened) {
    dprintf(STDERR_FILENO, "vramtrace: a trace in %s was truncated. The job runs on untraced.\n",
            GetSettings().folder.data());
    return;
  }
  const char* remedy =
      error == EFBIG ? " Raise `ulimit -f`, or `vramtrace run --max-size`."
      : error == EMFILE || error == ENFILE || error == ENOMEM
          ? ""
          : " To choose another folder, use `vramtrace run -o DIR` or set VRAMTRACE_OUTPUT.";
  dprintf(STDERR_FILENO, "vramtrace: cannot record in %s: %s. The job runs on%s.%s\n",
          GetSettings().folder.data(), std::strerror(error),
          is_final ? " untraced" : ", and its trace catches up if that passes", remedy);
}

void ReportError(int error, bool is_final) {
  if (!state.has_printed_error.exchange(true)) PrintError(error, is_final);
  if (!state.has_announced_error) {
    state.has_announced_error = NotifyOfTrace(ControlMessage::Type::kCannotRecord, {}, error);
  }
}

void StopForGood(int error) {
  state.stopped = true;
  if (state.writer != nullptr) state.writer->Stop(error);
  LockScope::WhenUnlocked([error] { ReportError(error, true); });
}

// Runs `flush` on one thread at a time. If another is at it, this returns or, with `waits`, waits
// until one that began after this call has ended.
template <typename Flush>
void TakeTurnToFlush(bool waits, Flush flush) {
  const uint64_t wanted = state.flushes_begun + 1;
  while (state.flushes_begun != state.flushes_ended) {
    if (!waits || state.flushes_ended >= wanted) return;
    Inside::Unlocked([] { SleepFor(kFlushPollNs); });
  }
  ++state.flushes_begun;
  flush();
  ++state.flushes_ended;
}

void FlushIfNeeded() {
  if (state.stopped || state.writer->flush_need() == FlushNeed::kNone) return;
  try {
    state.flush_error = state.writer->Flush(Inside::Unlocked);
  } catch (const std::system_error& error) {
    return StopForGood(error.code().value());
  } catch (const std::exception&) {
    return StopForGood(ENOMEM);
  }
  const int error = state.flush_error;
  if (error == 0 && state.has_announced_trace) return;
  Inside::Unlocked([error] {
    if (error != 0) return ReportError(error, false);
    state.has_announced_trace = NotifyOfTrace(ControlMessage::Type::kStarted, state.writer->path());
  });
}

void Flush(bool waits) {
  const LockScope scope;
  const Inside inside;
  if (state.writer != nullptr) TakeTurnToFlush(waits, FlushIfNeeded);
}

// An event must reach the page cache before its hook returns, even if a framework's lock is held.
[[gnu::noinline]] void ArrangeFlush(FlushNeed need) {
  if (need == FlushNeed::kNow) return Flush(true);
  if (std::exchange(this_thread.will_flush, true)) return;
  LockScope::WhenUnlocked([] {
    this_thread.will_flush = false;
    if (!this_thread.is_inside) Flush(false);
  });
}

[[gnu::noinline]] void Start() noexcept {
  if (GetSettings().disabled) return;
  const Inside inside;
  try {
    records::Process process;
    Inside::Unlocked([&process] { process = DescribeProcess(); });
    if (state.has_tried_to_start.exchange(true)) return;
    state.pid = getpid();
    state.writer = new TraceWriter(NewTracePath(process), process,
                                   {.max_bytes = GetSettings().max_bytes,
                                    .is_inside_job = true,
                                    .if_forbidden = AskRunToOpen});
    state.recording = new Recording(*state.writer);
    AddEarlyMark(*state.recording);
  } catch (const std::exception&) {
    state.has_tried_to_start = true;
    StopForGood(ENOMEM);
  }
}

// Another thread may have been in mid-step, so the parent's objects are left as they are.
void ForgetParent() {
  const KeepErrno keep_errno;
  File::CloseAllInChild();
  new (&state) State();
  this_thread.skipped_events = 0;
  ForgetThread();
}

void FinishAtExit(int status, void* /*unused*/) {
  // A child made by vfork or a raw clone has not been through ForgetParent.
  if (this_thread.is_inside || !state.has_tried_to_start || state.pid != getpid()) return;
  WithRecorderIfStarted([status](Recording& recording) {
    if (const char* doubt = DoubtAboutChildren(status & 0xff))
      recording.AddGap(proto::Gap::CHILD, doubt);
    recording.writer().Finish({.exit_code = status & 0xff, .unix_us = UnixMicroseconds()});
    recording.writer().RequestSync();
  });
  Flush(true);

  const LockScope scope;
  const Inside inside;
  if (state.writer == nullptr || (!state.stopped && state.flush_error == 0)) return;
  if (!state.stopped) StopForGood(state.flush_error);
  TakeTurnToFlush(true, [] { state.writer->Abandon(Inside::Unlocked); });
}

// Handlers run in reverse order and this one is registered before main, so it runs after every
// destructor. Unlike atexit, on_exit is not tied to this library's own finalisation.
[[gnu::constructor]] void WatchProcess() {
  pthread_atfork(nullptr, nullptr, ForgetParent);
  on_exit(FinishAtExit, nullptr);
}

}  // namespace

RecorderAccess::RecorderAccess(Purpose purpose) noexcept
    : purpose_(purpose), entered_(!this_thread.is_inside) {
  if (!entered_) return;
  if (purpose.may_start && !state.has_tried_to_start.load(std::memory_order_relaxed)) Start();
  this_thread.is_inside = true;
  state.mutex.lock();
}

RecorderAccess::~RecorderAccess() {
  if (!entered_) return;
  FlushNeed need = FlushNeed::kNone;
  if (state.writer != nullptr) {
    if (this_thread.skipped_events != 0) [[unlikely]] {
      state.writer->CountLostEvents(std::exchange(this_thread.skipped_events, 0));
    }
    if (!state.stopped) need = state.writer->flush_need();
  }
  state.mutex.unlock();
  this_thread.is_inside = false;
  if (need != FlushNeed::kNone) ArrangeFlush(need);
}

Recording* RecorderAccess::Get() const {
  if (entered_ && !state.stopped) return state.recording;
  this_thread.skipped_events += purpose_.is_event ? 1 : 0;
  return nullptr;
}

void RecorderAccess::Stop(int error) const noexcept {
  this_thread.skipped_events += purpose_.is_event ? 1 : 0;
  StopForGood(error);
}

}  // namespace vramtrace::preload
