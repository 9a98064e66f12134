#ifndef VRAMTRACE_TOOLS_BASE_PARALLEL_H_
#define VRAMTRACE_TOOLS_BASE_PARALLEL_H_

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <future>
#include <vector>

namespace vramtrace {

// The cores that we may use, but not too many: each thread may hold a trace's live blocks.
inline size_t UsualThreads() {
  constexpr int kMostThreads = 16;
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  return std::min(cores, kMostThreads);
}

// Calls `work` with each number below `count`, and waits. Its first exception is passed on.
template <typename Work>
void InParallel(size_t count, Work work, size_t threads = UsualThreads()) {
  std::atomic<size_t> next = 0;
  const auto take_turns = [&] {
    for (size_t number = next++; number < count; number = next++) work(number);
  };
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < std::min(count, threads)) {
    helpers.push_back(std::async(take_turns));
  }
  take_turns();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_BASE_PARALLEL_H_
