#ifndef VRAMTRACE_PRELOAD_CORE_STOPWATCH_H_
#define VRAMTRACE_PRELOAD_CORE_STOPWATCH_H_

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "preload/core/x86_64.h"

namespace vramtrace::preload {

// Microseconds since it was made, never falling. The system's clock would be a fifth of an event's
// cost, so for a short while after each reading, the processor's counter stands in for it. Should
// that counter jump or change its pace, the error is at most kMostErrorUs. Not thread-safe.
class Stopwatch {
 public:
  static constexpr int64_t kMostErrorUs = 250;

  int64_t Microseconds() {
    const uint64_t ticks = ReadCycleCounter() - ticks_at_reading_;
    if (ticks >= trusted_ticks_) [[unlikely]] {
      ReadClock();
    } else {
      latest_us_ = std::max(latest_us_, reading_us_ + us_per_tick_ * static_cast<double>(ticks));
    }
    return static_cast<int64_t>(latest_us_);
  }

 private:
  using Clock = std::chrono::steady_clock;

  void ReadClock() {
    constexpr double kUsToLearnPace = 10'000;
    constexpr uint64_t kTicksBetweenReadings = 1000 * kMostErrorUs;
    ticks_at_reading_ =
        ReadCycleCounter();  // First, so that losing the core in between calls for a new reading.
    reading_us_ = std::chrono::duration<double, std::micro>(Clock::now() - start_).count();
    latest_us_ = std::max(latest_us_, reading_us_);
    us_per_tick_ = reading_us_ / static_cast<double>(ticks_at_reading_ - ticks_at_start_ + 1);
    const bool is_plausible = reading_us_ >= kUsToLearnPace && us_per_tick_ <= 0.001;
    trusted_ticks_ = is_plausible ? kTicksBetweenReadings : 0;
  }

  Clock::time_point start_ = Clock::now();
  uint64_t ticks_at_start_ = ReadCycleCounter();
  uint64_t ticks_at_reading_ = 0;
  uint64_t trusted_ticks_ = 0;
  double us_per_tick_ = 0;
  double reading_us_ = 0;
  double latest_us_ = 0;
};

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_CORE_STOPWATCH_H_
