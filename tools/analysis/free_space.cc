#include "tools/analysis/free_space.h"

#include <algorithm>
#include <iterator>

namespace vramtrace {

FreeSpace::FreeSpace(const FailedRequest& request, const Ledger& ledger) : request_(request) {
  for (const proto::Kind kind : {proto::SEGMENT_ADD, proto::MAP, proto::ALLOC}) {
    for (const Event& event : ledger.live().Of(request.pool(), kind)) Apply(event);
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

}  // namespace vramtrace
