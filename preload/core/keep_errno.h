#ifndef VRAMTRACE_PRELOAD_CORE_KEEP_ERRNO_H_
#define VRAMTRACE_PRELOAD_CORE_KEEP_ERRNO_H_

#include <cerrno>

namespace vramtrace::preload {

// The job finds errno as its own call left it.
class KeepErrno {
 public:
  KeepErrno() = default;
  KeepErrno(const KeepErrno&) = delete;
  KeepErrno& operator=(const KeepErrno&) = delete;
  ~KeepErrno() { errno = saved_; }

 private:
  int saved_ = errno;
};

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_CORE_KEEP_ERRNO_H_
