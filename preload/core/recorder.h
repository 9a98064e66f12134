#ifndef VRAMTRACE_PRELOAD_CORE_RECORDER_H_
#define VRAMTRACE_PRELOAD_CORE_RECORDER_H_

#include <cerrno>
#include <exception>
#include <system_error>

#include "preload/core/keep_errno.h"
#include "preload/core/lock_scope.h"
#include "preload/core/recording.h"

// The way into the process's one Recording. For every step:
// - Steps run one at a time. One is skipped on a thread that is already in one (a signal handler),
//   and its event is counted as lost.
// - A step makes no file, socket or loader call. The trace is flushed after the lock is released.
// - errno is kept, and no exception leaves.
// - A step that throws stops the recording for good, which standard error and the trace both say.
// - A forked child starts with no recording and never touches its parent's.
namespace vramtrace::preload {

// Holds the recorder's lock.
class RecorderAccess {
 public:
  struct Purpose {
    bool may_start;
    bool is_event;  // If so, it is counted as lost when it cannot be run.
  };

  explicit RecorderAccess(Purpose purpose = {false, false}) noexcept;
  RecorderAccess(const RecorderAccess&) = delete;
  RecorderAccess& operator=(const RecorderAccess&) = delete;
  ~RecorderAccess();

  // False on a thread that already holds it.
  bool has_lock() const { return entered_; }

  template <typename Step>
  void Run(Step& step) noexcept {
    try {
      if (Recording* recording = Get()) step(*recording);
    } catch (const std::system_error& error) {
      Stop(error.code().value());
    } catch (const std::exception&) {
      Stop(ENOMEM);
    }
  }

 private:
  Recording* Get() const;
  void Stop(int error) const noexcept;

  KeepErrno keep_errno_;
  LockScope scope_;
  Purpose purpose_;
  bool entered_;
};

// Creates the trace if this is the first step.
template <typename Step>
void Record(Step step) noexcept {
  RecorderAccess({.may_start = true, .is_event = true}).Run(step);
}

// For events that alone are no reason for a trace, such as a forked worker freeing its copies.
template <typename Step>
void RecordIfStarted(Step step) noexcept {
  RecorderAccess({.may_start = false, .is_event = true}).Run(step);
}

// The same two, for steps that add no event.
template <typename Step>
void WithRecorder(Step step) noexcept {
  RecorderAccess({.may_start = true, .is_event = false}).Run(step);
}
template <typename Step>
void WithRecorderIfStarted(Step step) noexcept {
  RecorderAccess({.may_start = false, .is_event = false}).Run(step);
}

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_CORE_RECORDER_H_
