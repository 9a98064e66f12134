#include "tools/analysis/last_fit.h"

#include <algorithm>

#include "tools/diagnose/causes.h"
#include "tools/analysis/free_space.h"
#include "tools/analysis/ledger_cursor.h"

namespace vramtrace {
namespace {

uint64_t HeadroomWith(const MemoryStats& stats, const FailureState& at_failure) {
  const MemoryStats& last = at_failure.stats;
  const uint64_t free = SaturatingSub(UsableFree(at_failure) + last.reserved + last.outside_pools(),
                               stats.reserved + stats.outside_pools());
  // A cap that we did not see set is at least what the pool had.
  const std::optional<uint64_t> limit =
      !last.limit && LimitBinds(at_failure) ? last.reserved : last.limit;
  return limit && at_failure.refused_by_pool ? std::min(free, SaturatingSub(*limit, stats.reserved))
                                             : free;
}

}  // namespace

std::optional<EventTime> FindLastFit(TraceReader& trace, const FailedRequest& request,
                                  const Failure& failure) {
  // The answer is usually recent, so the search goes back one checkpoint at a time.
  const size_t run = trace.RunOf(failure.at.event);
  for (uint64_t end = failure.at.event; end > trace.BeginOf(run);) {
    const uint64_t begin = CheckpointAtOrBefore(trace, end - 1);
    LedgerCursor cursor(trace, begin, run);
    FreeSpace space(request, cursor.ledger());
    std::optional<EventTime> last;
    for (const Event* event = cursor.Next(); event != nullptr && event->index < end;
         event = cursor.Next()) {
      space.Apply(*event);
      // Between a segment's events at the two layers, the state is one that no request can meet.
      const bool is_settled = event->kind == proto::ALLOC || event->kind == proto::FREE;
      if (is_settled && event->pool_index == request.pool() &&
          space.Fits(HeadroomWith(cursor.ledger().Alone(request.pool(), request.device()),
                                  failure.state))) {
        last = EventTime::Of(*event);
      }
    }
    if (last) return last;
    end = begin;
  }
  return std::nullopt;
}

}  // namespace vramtrace
