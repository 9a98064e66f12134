#ifndef VRAMTRACE_PRELOAD_CORE_SPIN_LOCK_H_
#define VRAMTRACE_PRELOAD_CORE_SPIN_LOCK_H_

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <ctime>

#include "preload/core/x86_64.h"

namespace vramtrace::preload {

// For under a second. The C library's sleep could cancel the thread. It may change errno.
inline void SleepFor(long nanoseconds) {
  const timespec time{.tv_sec = 0, .tv_nsec = nanoseconds};
  syscall(SYS_nanosleep, &time, nullptr);
}

// For sections of tens of nanoseconds, where a mutex's second atomic operation and its wake-up
// calls would cost more than the work. A waiter spins for about a microsecond. If that is not
// enough, the holder is compressing a chunk or has lost its core, and the waiter sleeps. It may
// change errno.
class SpinLock {
 public:
  void lock() {
    if (is_held_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
      Wait();
    }
  }
  void unlock() { is_held_.store(false, std::memory_order_release); }

 private:
  [[gnu::noinline]] void Wait() {
    constexpr int kSpins = 48;
    constexpr long kLongestSleepNs = 500'000;
    for (long sleep_ns = 1000;; sleep_ns = std::min(2 * sleep_ns, kLongestSleepNs)) {
      for (int spin = 0; spin < kSpins; ++spin) {
        PauseInSpinLoop();
        if (!is_held_.load(std::memory_order_relaxed) &&
            !is_held_.exchange(true, std::memory_order_acquire))
          return;
      }
      SleepFor(sleep_ns);
    }
  }

  std::atomic<bool> is_held_ = false;
};

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_CORE_SPIN_LOCK_H_
