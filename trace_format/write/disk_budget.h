#ifndef VRAMTRACE_TRACE_FORMAT_WRITE_DISK_BUDGET_H_
#define VRAMTRACE_TRACE_FORMAT_WRITE_DISK_BUDGET_H_

#include <cstddef>
#include <cstdint>
#include <ctime>

#include "trace_format/write/file.h"

namespace vramtrace {

// Decides how much of its disk a trace may take: a tenth of what would be free without it. Traces
// that are being written into one folder share that tenth.
class DiskBudget {
 public:
  struct Allowance {
    uint64_t bytes = UINT64_MAX;  // For the trace and a replacement file together.
    int error = 0;                // What to report if that is too little.
    uint64_t held_bytes = 0;      // What the file takes now.
    bool has_room_for_new_file = true;
    // To take ahead of need, so that a failure can be written after the disk has filled.
    uint64_t reserved_bytes = 0;
  };

  explicit DiskBudget(uint64_t max_bytes) : max_bytes_(max_bytes) {}

  Allowance Measure(File& trace);

  // A quota shows only when a write is refused. What the file then held is all that was free.
  void NoteQuota(uint64_t held_bytes);
  void ForgetQuota() { quota_bytes_ = UINT64_MAX; }

 private:
  uint64_t max_bytes_;
  uint64_t quota_bytes_ = UINT64_MAX;
  uint64_t reserved_bytes_ = 0;
  time_t start_ = time(nullptr);
  uint64_t writers_ = 1;
  uint64_t held_at_count_ = 0;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_WRITE_DISK_BUDGET_H_
