#ifndef VRAMTRACE_PRELOAD_HOOKS_CALL_H_
#define VRAMTRACE_PRELOAD_HOOKS_CALL_H_

namespace vramtrace::preload {

// One call to a hooked entry point.
struct Call {
  const char* api;
  const void* caller;
};

// Marks a thread as inside a CUDA call. Only the outermost call is recorded, so a runtime call that
// reaches the driver, or passes through another interposer, counts once.
class CallScope {
 public:
  CallScope() { ++depth_; }
  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;
  ~CallScope() { --depth_; }

  static bool IsActive() { return depth_ > 0; }

 private:
  static inline constinit thread_local int depth_ = 0;
};

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_HOOKS_CALL_H_
