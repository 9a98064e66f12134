#ifndef VRAMTRACE_PRELOAD_CORE_LOCK_SCOPE_H_
#define VRAMTRACE_PRELOAD_CORE_LOCK_SCOPE_H_

#include <functional>
#include <vector>

namespace vramtrace::preload {

// Marks the thread as one that may hold a lock, ours or a framework's, for which other threads that
// allocate would wait. File, socket and loader calls are put off until the outermost scope ends.
class LockScope {
 public:
  // For a callback that a framework makes under its lock, with no hook of ours after it. Work that
  // is put off then stays for the thread's next scope.
  struct OutlastedByLock {};

  LockScope() noexcept { ++depth_; }
  explicit LockScope(OutlastedByLock /*tag*/) noexcept : may_run_work_(false) { ++depth_; }
  LockScope(const LockScope&) = delete;
  LockScope& operator=(const LockScope&) = delete;
  ~LockScope() {
    if (--depth_ == 0 && put_off_ != nullptr && may_run_work_) [[unlikely]] {
      RunPutOff();
    }
  }

  static bool IsActive() { return depth_ > 0; }

  // Runs `work` at once if no scope is active. It must not throw, other than for want of memory.
  static void WhenUnlocked(std::function<void()> work) noexcept;

 private:
  static void RunPutOff() noexcept;

  static inline constinit thread_local int depth_ = 0;
  static inline constinit thread_local std::vector<std::function<void()>>* put_off_ = nullptr;
  bool may_run_work_ = true;
};

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_CORE_LOCK_SCOPE_H_
