// What recorder and tools count alike, so that a count goes on across dropped events.
#ifndef VRAMTRACE_TRACE_FORMAT_RECURRENCE_H_
#define VRAMTRACE_TRACE_FORMAT_RECURRENCE_H_

#include <cstdint>

#include "trace_format/event.h"

namespace vramtrace {

// Tells when an allocation starts a burst: it has another stack than the last, or follows a free.
class Bursts {
 public:
  // Without a pool, the driver's allocations stand in.
  explicit Bursts(bool counts_pools, StackId open = 0) : counts_pools_(counts_pools), open_(open) {}

  bool counts_pools() const { return counts_pools_; }
  StackId open() const { return open_; }  // Zero between bursts.

  bool StartsWith(const Event& event) {
    if (counts_pools_ ? !event.in_pool() : event.pool_index != proto::DRIVER) return false;
    if (event.kind == proto::FREE) open_ = 0;
    if (event.kind != proto::ALLOC || event.stack == open_) return false;
    open_ = event.stack;
    return event.stack != 0;
  }

 private:
  bool counts_pools_;
  StackId open_;
};

// How often something came, and the numbers of its first and last events.
struct Recurrence {
  uint64_t count = 0;
  uint64_t first = 0;
  uint64_t last = 0;

  void Add(const Event& event) {
    if (count++ == 0) first = event.index;
    last = event.index;
  }
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_RECURRENCE_H_
