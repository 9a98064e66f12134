#ifndef VRAMTRACE_PRELOAD_BRIEF_LOCK_H_
#define VRAMTRACE_PRELOAD_BRIEF_LOCK_H_

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <ctime>

namespace vramtrace::preload {

// For sections of tens of nanoseconds, where a mutex's second atomic operation and its wake-up
// calls would cost more than the work. It may change errno.
//
// A waiter spins for about a microsecond. If that is not enough, the holder is writing a chunk or
// has lost its core, and the waiter sleeps. So does one that keeps finding the lock taken: threads
// that take it by turns spend longer on fetching each other's cache lines than on their work, and
// all finish sooner if one runs at a time.
class BriefLock {
 public:
  void lock() {
    if (is_held_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
      Wait();
    } else if (crowding_ > 0) {
      --crowding_;
    }
  }
  void unlock() { is_held_.store(false, std::memory_order_release); }

  bool is_held() const { return is_held_; }

 private:
  // Crowding builds up in a thread that waits more than one time in this many.
  static constexpr int kWeightOfWait = 8;
  static constexpr int kCrowded = 16 * kWeightOfWait;

  [[gnu::noinline]] void Wait() {
    constexpr long kLongestSleepNs = 500'000;
    crowding_ = std::min(crowding_ + kWeightOfWait, kCrowded);
    timespec sleep{.tv_sec = 0, .tv_nsec = 1000};
    if (crowding_ == kCrowded) Sleep(sleep);
    for (; !Spin(); sleep.tv_nsec = std::min(2 * sleep.tv_nsec, kLongestSleepNs)) Sleep(sleep);
  }

  bool Spin() {
    constexpr int kSpins = 48;
    for (int spin = 0; spin < kSpins; ++spin) {
      __builtin_ia32_pause();
      if (!is_held_.load(std::memory_order_relaxed) &&
          !is_held_.exchange(true, std::memory_order_acquire))
        return true;
    }
    return false;
  }

  // The C library's could cancel the thread.
  static void Sleep(const timespec& time) { syscall(SYS_nanosleep, &time, nullptr); }

  static inline constinit thread_local int crowding_ = 0;
  std::atomic<bool> is_held_ = false;
};

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_BRIEF_LOCK_H_
