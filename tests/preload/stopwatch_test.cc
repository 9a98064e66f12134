#include "preload/core/stopwatch.h"

#include <gtest/gtest.h>

namespace vramtrace::preload {
namespace {

using Clock = std::chrono::steady_clock;

int64_t MicrosecondsSince(Clock::time_point start) {
  return std::chrono::duration_cast<std::chrono::microseconds>(Clock::now() - start).count();
}

TEST(Stopwatch, KeepsToTheSystemsClockAndNeverFalls) {
  const Clock::time_point before = Clock::now();
  Stopwatch stopwatch;
  const Clock::time_point after = Clock::now();
  for (int64_t previous = 0; previous < 50'000;) {
    const int64_t least = MicrosecondsSince(after) - Stopwatch::kMostErrorUs;
    const int64_t now = stopwatch.Microseconds();
    ASSERT_GE(now, std::max(previous, least));
    ASSERT_LE(now, MicrosecondsSince(before) + Stopwatch::kMostErrorUs);
    previous = now;
  }
}

}  // namespace
}  // namespace vramtrace::preload
