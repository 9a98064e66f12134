#ifndef VRAMTRACE_TOOLS_ANALYSIS_WORKLOAD_TRAITS_H_
#define VRAMTRACE_TOOLS_ANALYSIS_WORKLOAD_TRAITS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "tools/model/trends.h"
#include "trace_format/read/reader.h"
#include "trace_format/recurrence.h"

namespace vramtrace {

// What the recorder counted before the window. Nothing if no event was dropped, or it did not
// count.
std::optional<proto::Recurrences> RecurrencesBeforeWindow(const TraceReader& trace);

// Zeros if the stack has had none.
Recurrence BurstsOf(StackId stack, const proto::Recurrences& recurrences);

// As they stand at the start of the window.
Bursts BurstsOfWindow(const TraceReader& trace);

// Notes, in the first pass, what later passes need to know from the start.
class TraitCollector {
 public:
  // It starts from what is known of the events before the window.
  explicit TraitCollector(const TraceReader& trace);

  void Observe(const Event& event) {
    if (bursts_.StartsWith(event)) by_stack_[event.stack].Add(event);
    if (event.kind == proto::ALLOC) traits_.last_request = event.index;
    if (event.kind > proto::FREE) ObserveRare(event);
    is_collecting_ |= event.kind == proto::FREE && event.extra != 0;
    if (is_collecting_ && event.kind == proto::ALLOC) {
      is_collecting_ = false;
      ++collections_;
    }
  }

  // For an event from before the window that is still in force.
  void ObserveInherited(const Event& event) { ObservePool(event); }

  const WorkloadTraits& traits() const { return traits_; }
  const std::vector<Recurrence>& bursts_by_stack() const { return by_stack_; }
  const Recurrence& backward() const { return backward_; }
  // How often Python's cycle collector freed a block, and the job went on.
  uint64_t collections() const { return collections_; }

 private:
  void ObserveRare(const Event& event);
  void ObservePool(const Event& event);

  const Catalog& catalog_;
  Bursts bursts_;
  std::vector<Recurrence> by_stack_;
  Recurrence backward_;
  WorkloadTraits traits_;
  uint64_t last_segment_ = 0;
  int64_t descents_ = 0;  // Less ascents.
  bool is_collecting_ = false;
  uint64_t collections_ = 0;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ANALYSIS_WORKLOAD_TRAITS_H_
