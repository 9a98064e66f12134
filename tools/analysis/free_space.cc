#include "tools/analysis/free_space.h"

#include <algorithm>
#include <iterator>
#include <ranges>

#include "tools/allocators/frameworks.h"
#include "tools/allocators/torch_settings.h"
#include "tools/analysis/heap_layout.h"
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

FailedRequest::FailedRequest(const Catalog& catalog, const Ledger& ledger, const Failure& failure)
    : catalog_(catalog),
      origin_(catalog.origin(failure.source.event.origin)),
      pool_(failure.source.pool),
      framework_(catalog.pool_table().pool(pool_).framework),
      device_(failure.source.event.device),
      size_(RoundUp(failure.state.request, FactsOf(framework_).alignment)),
      needed_(failure.state.needed),
      headroom_(Headroom(failure.state)),
      knows_streams_(framework_ != proto::PYTORCH || !catalog.HasGap(proto::Gap::POOL_DETAILS)),
      releases_segments_(ReleasesSegments(
          framework_, std::ranges::distance(ledger.live().Of(pool_, proto::SEGMENT_ADD)),
          ledger.pool(pool_).limit.has_value())) {}

bool FailedRequest::CanUseHolesIn(const Event& unit) const {
  const proto::Origin& owner = catalog_.origin(unit.origin);
  if (origin_.layer() != proto::POOL) return false;
  if (FactsOf(framework_).keeps_streams_apart && owner.stream() != origin_.stream()) return false;
  return framework_ != proto::PYTORCH ||
         (owner.private_pool() == origin_.private_pool() &&
          TorchRules::IsSmallSegment(unit.size) == TorchRules::IsSmallRequest(size_));
}

// A private pool keeps its segments for as long as its graph lives, however empty they are.
bool FailedRequest::CanRelease(const Event& unit) const {
  return releases_segments_ && catalog_.origin(unit.origin).private_pool() == 0;
}

FreeSpace::FreeSpace(const FailedRequest& request, const Ledger& ledger) : request_(request) {
  for (const proto::Kind kind : {proto::SEGMENT_ADD, proto::MAP, proto::ALLOC}) {
    // In order of address, each one finds its hole in the cache.
    for (const Event* event : ByAddress(ledger, request.pool(), {kind})) Apply(*event);
  }
}

void FreeSpace::Apply(const Event& event) {
  if (event.pool_index != request_.pool()) return;
  const uint64_t start = event.address;
  switch (event.kind) {
    case proto::SEGMENT_ADD:
    case proto::MAP:
      if (event.size == 0) return;
      units_[start] = {event.size, event.kind == proto::MAP, request_.CanUseHolesIn(event),
                       request_.CanRelease(event)};
      return Free(start, start + event.size);
    case proto::SEGMENT_REMOVE:
    case proto::UNMAP:
      units_.erase(start);
      return Take(start, start + event.size);
    case proto::ALLOC:
      block_ends_[start] = start + event.held();
      return Take(start, start + event.held());
    case proto::FREE:
      if (const auto block = block_ends_.extract(start)) Free(start, block.mapped());
      return;
    default:
      return;
  }
}

uint64_t FreeSpace::LargestUsableHole() const {
  uint64_t largest = 0;
  for (const auto& [start, hole] : holes_) {
    if (hole.unit.is_usable) largest = std::max(largest, hole.end - start);
  }
  return largest;
}

void FreeSpace::Free(uint64_t start, uint64_t end) {
  auto unit = units_.upper_bound(start);
  if (unit == units_.begin()) return;
  --unit;
  if (start - unit->first >= unit->second.size) return;

  Hole hole{end, unit->first, unit->second};
  const auto joins = [&hole](const Hole& other) {
    return hole.unit.is_page ? other.unit == hole.unit : other.unit_start == hole.unit_start;
  };
  if (const auto next = holes_.find(end); next != holes_.end() && joins(next->second)) {
    hole.end = next->second.end;
    Erase(next);
  }
  if (auto previous = holes_.lower_bound(start); previous != holes_.begin()) {
    --previous;
    if (previous->second.end == start && joins(previous->second)) {
      start = previous->first;
      Erase(previous);
    }
  }
  Insert(start, hole);
}

void FreeSpace::Take(uint64_t start, uint64_t end) {
  auto found = holes_.upper_bound(start);
  if (found == holes_.begin()) return;
  --found;
  const uint64_t hole_start = found->first;
  const Hole hole = found->second;
  if (hole.end <= start) return;
  Erase(found);
  Insert(hole_start, {start, hole.unit_start, hole.unit});
  Insert(end, hole);
}

void FreeSpace::Insert(uint64_t start, const Hole& hole) {
  if (start < hole.end && holes_.emplace(start, hole).second) Count(start, hole, 1);
}

void FreeSpace::Erase(Holes::iterator hole) {
  Count(hole->first, hole->second, -1);
  holes_.erase(hole);
}

void FreeSpace::Count(uint64_t start, const Hole& hole, int sign) {
  const uint64_t length = hole.end - start;
  if (hole.unit.is_usable && length >= request_.size()) fitting_holes_ += sign;
  const uint64_t size = hole.unit.size;
  if (!hole.unit.is_releasable || length < size) return;
  const uint64_t to_first_boundary = (hole.unit_start % size + size - start % size) % size;
  releasable_bytes_ += sign * ((length - to_first_boundary) / size * size);
}

std::optional<EventTime> FindLastFit(TraceReader& trace, const FailedRequest& request,
                                     const Failure& failure) {
  // The answer is usually recent, so the search goes back one checkpoint at a time.
  const size_t run = trace.RunOf(failure.event());
  for (uint64_t end = failure.event(); end > trace.BeginOf(run);) {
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
