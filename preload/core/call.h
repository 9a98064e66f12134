#ifndef VRAMTRACE_PRELOAD_CORE_CALL_H_
#define VRAMTRACE_PRELOAD_CORE_CALL_H_

#include <utility>

namespace vramtrace::preload {

// One call to a hooked entry point.
struct Call {
  const char* api;
  const void* caller;
  bool per_thread_stream = false;  // Whether stream 0 is the thread's own, not the legacy one.
};

// Marks a thread as inside a CUDA call. Only the outermost call is recorded, so a runtime call that
// reaches the driver, or passes through another interposer, counts once.
class CallScope {
 public:
  CallScope() {
    if (depth_++ == 0) has_failed_ = false;
  }
  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;
  ~CallScope() { --depth_; }

  static bool IsActive() { return depth_ > 0; }
  // True for the first to ask within an outermost call. A cudaMalloc that cannot make its context
  // has failed once.
  static bool ClaimFailure() { return !std::exchange(has_failed_, true); }

 private:
  static inline constinit thread_local int depth_ = 0;
  static inline constinit thread_local bool has_failed_ = false;
};

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_CORE_CALL_H_
