#ifndef VRAMTRACE_TRACE_FORMAT_WRITE_RECURRENCE_COUNTER_H_
#define VRAMTRACE_TRACE_FORMAT_WRITE_RECURRENCE_COUNTER_H_

#include <tsl/robin_map.h>

#include <cstdint>
#include <string>

#include "trace_format/hash.h"
#include "trace_format/recurrence.h"

namespace vramtrace {

// Builds a proto::Recurrences in bounded memory.
class RecurrenceCounter {
 public:
  void Observe(const Event& event) {
    if (event.in_pool() && !bursts_.counts_pools()) [[unlikely]] {
      ForgetBurstsBefore(UINT64_MAX);
      bursts_ = Bursts(true);
    }
    if (bursts_.StartsWith(event) || event.kind == proto::BACKWARD ||
        event.kind == proto::FREE_ASKED || event.kind == proto::EXPORTED) {
      Count(event);
    }
  }

  // One field of a proto::Chunk.
  std::string Encode() const;

 private:
  void Count(const Event& event);
  void ForgetBurstsBefore(uint64_t event);

  Bursts bursts_{false};
  tsl::robin_map<uint64_t, Recurrence, WordHash> by_kind_and_stack_;
  size_t others_ = 0;  // Entries that are not of bursts.
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_WRITE_RECURRENCE_COUNTER_H_
