#include "tools/analysis/last_fit.h"

#include <algorithm>

#include "tools/diagnose/causes.h"
#include "tools/analysis/free_space.h"
#include "tools/analysis/ledger_cursor.h"

namespace vramtrace {
namespace {

uint64_t HeadroomWith(const Figures& figures, const Evidence& at_failure) {
  const Figures& last = at_failure.figures;
  const uint64_t free = Excess(UsableFree(at_failure) + last.reserved + last.outside_pools(),
                               figures.reserved + figures.outside_pools());
  // A cap that we did not see set is at least what the pool had.
  const std::optional<uint64_t> limit =
      !last.limit && LimitBinds(at_failure) ? last.reserved : last.limit;
  return limit && at_failure.refused_by_pool ? std::min(free, Excess(*limit, figures.reserved))
                                             : free;
}

}  // namespace

std::optional<Moment> FindLastFit(TraceReader& trace, const Request& request,
                                  const Failure& failure) {
  // The answer is usually recent, so the search goes back one checkpoint at a time.
  const size_t run = trace.RunOf(failure.at.event);
  for (uint64_t end = failure.at.event; end > trace.BeginOf(run);) {
    const uint64_t begin = CheckpointAtOrBefore(trace, end - 1);
    Replay replay(trace, begin, run);
    FreeSpace space(request, replay.ledger());
    std::optional<Moment> last;
    for (const Event* event = replay.Next(); event != nullptr && event->index < end;
         event = replay.Next()) {
      space.Apply(*event);
      // Between a segment's events at the two layers, the state is one that no request can meet.
      const bool is_settled = event->kind == proto::ALLOC || event->kind == proto::FREE;
      if (is_settled && event->book == request.pool() &&
          space.Fits(HeadroomWith(replay.ledger().Alone(request.pool(), request.device()),
                                  failure.evidence))) {
        last = Moment::Of(*event);
      }
    }
    if (last) return last;
    end = begin;
  }
  return std::nullopt;
}

}  // namespace vramtrace
