#ifndef VRAMTRACE_PRELOAD_BRIEF_LOCK_H_
#define VRAMTRACE_PRELOAD_BRIEF_LOCK_H_

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <ctime>

namespace vramtrace::preload {

// For sections of tens of nanoseconds, where a mutex's second atomic operation and its wake-up
// calls would cost more than the work. A waiter spins for about a microsecond. If that is not
// enough, the holder is writing a chunk or has lost its core, and the waiter sleeps. It may change
// errno.
class BriefLock {
 public:
  void lock() {
    if (is_held_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
      Wait();
    }
  }
  void unlock() { is_held_.store(false, std::memory_order_release); }

  bool is_held() const { return is_held_; }

 private:
  [[gnu::noinline]] void Wait() {
    constexpr int kSpins = 48;
    constexpr long kLongestSleepNs = 500'000;
    for (timespec sleep{.tv_sec = 0, .tv_nsec = 1000};;
         sleep.tv_nsec = std::min(2 * sleep.tv_nsec, kLongestSleepNs)) {
      for (int spin = 0; spin < kSpins; ++spin) {
        __builtin_ia32_pause();
        if (!is_held_.load(std::memory_order_relaxed) &&
            !is_held_.exchange(true, std::memory_order_acquire))
          return;
      }
      syscall(SYS_nanosleep, &sleep, nullptr);  // The C library's could cancel the thread.
    }
  }

  std::atomic<bool> is_held_ = false;
};

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_BRIEF_LOCK_H_
