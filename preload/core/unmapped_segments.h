#ifndef VRAMTRACE_PRELOAD_CORE_UNMAPPED_SEGMENTS_H_
#define VRAMTRACE_PRELOAD_CORE_UNMAPPED_SEGMENTS_H_

#include <cstdint>
#include <map>

#include "trace_format/event.h"
#include "trace_format/write/writer.h"

namespace vramtrace::preload {

// vLLM's sleep mode and torch_memory_saver unmap the memory under a pool's segments while the pool
// keeps their blocks. Such a segment takes nothing of the device, so it leaves the trace with its
// blocks, and comes back with them, stacks and all, when its address is mapped again.
class UnmappedSegments {
 public:
  explicit UnmappedSegments(TraceWriter& writer) : writer_(writer) {}

  // These two take the driver's events.
  void BeforeUnmap(const Event& unmap);
  void AfterMap(const Event& map);

  // True if this is the pool's own event within such a segment, which the trace is not to have.
  bool Takes(const Event& event) { return !segments_.empty() && event.in_pool() && Follow(event); }

 private:
  struct Segment {
    Event added;
    std::map<uint64_t, Event> blocks;
  };

  bool Follow(const Event& event);
  void Append(Event like, proto::Kind kind, int64_t time_us);
  void WriteTotal(const Event& segment, int64_t time_us);

  TraceWriter& writer_;
  std::map<uint64_t, Segment> segments_;
};

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_CORE_UNMAPPED_SEGMENTS_H_
