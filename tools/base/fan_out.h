#ifndef VRAMTRACE_TOOLS_BASE_FAN_OUT_H_
#define VRAMTRACE_TOOLS_BASE_FAN_OUT_H_

#include <algorithm>
#include <array>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <utility>
#include <vector>

#include "tools/base/parallel.h"

namespace vramtrace {

// Plays one stream of batches to several listeners, on all cores. Guarantees:
// - Each listener hears every batch, in order, until it returns false.
// - No listener, and not the source, runs on two threads at once.
// - The source is at most a few batches ahead, and stops when nobody listens.
// - The first exception ends it all, and is passed on.
template <typename Batch>
class FanOut {
 public:
  using Source = std::function<bool(Batch&)>;  // False if there was no more.
  using Listen = std::function<bool(size_t listener, const Batch&)>;

  FanOut(Source source, size_t listeners, Listen listen)
      : source_(std::move(source)), listen_(std::move(listen)), listeners_(listeners) {}

  void Run() {
    InParallel(std::min(UsualThreads(), listeners_.size() + 1), [this](size_t /*thread*/) {
      std::unique_lock lock(mutex_);
      while (!has_thrown_ &&
             (HeardByAll() < made_ || (!maker_.is_done && HeardByAll() != kNever))) {
        if (!DoOneTask(lock)) changed_.wait(lock);
      }
    });
  }

 private:
  static constexpr size_t kNever = SIZE_MAX;

  struct Party {
    size_t heard = 0;
    bool is_busy = false;
    bool is_done = false;
  };

  size_t HeardByAll() const {
    size_t least = kNever;
    for (const Party& each : listeners_)
      least = std::min(least, each.is_done ? kNever : each.heard);
    return least;
  }

  bool DoOneTask(std::unique_lock<std::mutex>& lock) {
    if (!maker_.is_busy && !maker_.is_done && made_ < HeardByAll() + batches_.size()) {
      Batch& batch = batches_[made_ % batches_.size()];
      Perform(maker_, lock, [&] { return source_(batch); });
      made_ += maker_.is_done ? 0 : 1;
      return true;
    }
    const auto turn = [](const Party& each) {
      return each.is_busy || each.is_done ? kNever : each.heard;
    };
    const auto next = std::ranges::min_element(listeners_, {}, turn);
    if (turn(*next) >= made_) return false;
    const Batch& batch = batches_[next->heard % batches_.size()];
    Perform(*next, lock, [&] { return listen_(next - listeners_.begin(), batch); });
    ++next->heard;
    return true;
  }

  template <typename Task>
  void Perform(Party& party, std::unique_lock<std::mutex>& lock, Task task) {
    party.is_busy = true;
    lock.unlock();
    bool goes_on = false;
    try {
      goes_on = task();
    } catch (...) {
      lock.lock();
      has_thrown_ = true;
      changed_.notify_all();
      throw;
    }
    lock.lock();
    party.is_busy = false;
    party.is_done = !goes_on;
    changed_.notify_all();
  }

  Source source_;
  Listen listen_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::array<Batch, 4> batches_;
  size_t made_ = 0;
  Party maker_;
  std::vector<Party> listeners_;
  bool has_thrown_ = false;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_BASE_FAN_OUT_H_
