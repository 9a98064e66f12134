#include "tools/analysis/workload_traits.h"

#include <algorithm>
#include <utility>

namespace vramtrace {
namespace {

// torch.compile runs backward passes on fake tensors, to trace them.
bool IsTracing(const Catalog& catalog, StackId stack) {
  for (; stack != 0; stack = catalog.CallerOf(stack)) {
    if (catalog.InnermostOf(stack).file().ends_with("torch/fx/experimental/proxy_tensor.py")) {
      return true;
    }
  }
  return false;
}

Recurrence RowOf(const proto::Recurrences& recurrences, int row) {
  return {recurrences.count(row), recurrences.first_event(row), recurrences.last_event(row)};
}

}  // namespace

std::optional<proto::Recurrences> RecurrencesBeforeWindow(const TraceReader& trace) {
  return trace.begin_event() != 0 ? trace.ReadRecurrences(trace.parts().front()) : std::nullopt;
}

Recurrence BurstsOf(StackId stack, const proto::Recurrences& recurrences) {
  for (int row = 0; row < recurrences.kind_size(); ++row) {
    if (recurrences.kind(row) == proto::ALLOC && recurrences.stack(row) == stack)
      return RowOf(recurrences, row);
  }
  return {};
}

Bursts BurstsOfWindow(const TraceReader& trace) {
  return Bursts(!trace.catalog().pool_table().pools().empty(),
                RecurrencesBeforeWindow(trace).value_or(proto::Recurrences()).open_burst());
}

TraitCollector::TraitCollector(const TraceReader& trace)
    : catalog_(trace.catalog()), bursts_(BurstsOfWindow(trace)), by_stack_(catalog_.stack_count()) {
  const proto::Recurrences earlier = RecurrencesBeforeWindow(trace).value_or(proto::Recurrences());
  for (int row = 0; row < earlier.kind_size(); ++row) {
    const Recurrence recurrence = RowOf(earlier, row);
    const proto::Kind kind = earlier.kind(row);
    if (kind == proto::ALLOC) by_stack_[earlier.stack(row)] = recurrence;
    traits_.shares_memory |= kind == proto::EXPORTED;
    if (kind != proto::BACKWARD || IsTracing(catalog_, earlier.stack(row))) continue;
    backward_ = {
        backward_.count + recurrence.count,
        backward_.count != 0 ? std::min(backward_.first, recurrence.first) : recurrence.first,
        std::max(backward_.last, recurrence.last)};
  }
  traits_.backward_passes = backward_.count;
}

void TraitCollector::ObserveRare(const Event& event) {
  if (event.kind == proto::BACKWARD && !IsTracing(catalog_, event.stack)) {
    backward_.Add(event);
    ++traits_.backward_passes;
  }
  traits_.shares_memory |= event.kind == proto::EXPORTED;
  ObservePool(event);
}

void TraitCollector::ObservePool(const Event& event) {
  if (!event.in_pool()) return;
  traits_.defers_frees |= event.kind == proto::FREE_DEFERRED;
  traits_.maps_pages |= event.kind == proto::MAP;
  if (event.kind != proto::SEGMENT_ADD) return;
  traits_.largest_segment = std::max(traits_.largest_segment, event.size);
  // The low half of a private pool's number is set only in one that the job made itself.
  traits_.shares_memory |= static_cast<uint32_t>(catalog_.origin(event.origin).private_pool()) != 0;
  if (const uint64_t last = std::exchange(last_segment_, event.address); last != 0) {
    descents_ += event.address < last ? 1 : -1;
    traits_.addresses_descend = descents_ > 0;
  }
}

}  // namespace vramtrace
