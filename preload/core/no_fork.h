#ifndef VRAMTRACE_PRELOAD_CORE_NO_FORK_H_
#define VRAMTRACE_PRELOAD_CORE_NO_FORK_H_

namespace vramtrace::preload {

// While this lives, a fork on another thread waits, so that no child starts with a lock that we
// hold: the loader's, or one of our own that a child does not reset. The fork waits two seconds at
// most, since the forking thread may hold what we are waiting for.
class NoFork {
 public:
  NoFork() noexcept;
  NoFork(const NoFork&) = delete;
  NoFork& operator=(const NoFork&) = delete;
  ~NoFork();
};

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_CORE_NO_FORK_H_
