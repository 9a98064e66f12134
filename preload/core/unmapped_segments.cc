#include "preload/core/unmapped_segments.h"

#include <iterator>
#include <utility>
#include <vector>

namespace vramtrace::preload {
namespace {

bool Covers(const Event& range, uint64_t address) { return address - range.address < range.size; }

}  // namespace

void UnmappedSegments::BeforeUnmap(const Event& unmap) {
  const LiveSet& live = writer_.live();
  const Event* mapping = live.Find(proto::DRIVER, proto::MAP, unmap.address);
  if (mapping == nullptr) return;
  std::vector<Segment> found;
  for (const PoolIndex pool : writer_.pool_table().pools()) {
    for (const Event& added : live.Of(pool, proto::SEGMENT_ADD)) {
      if (!Covers(*mapping, added.address)) continue;
      Segment& segment = found.emplace_back(Segment{added, {}});
      for (const Event& block : live.Of(pool, proto::ALLOC)) {
        if (Covers(added, block.address)) segment.blocks[block.address] = block;
      }
    }
  }
  for (const Segment& segment : found) {
    for (const auto& [address, block] : segment.blocks) Append(block, proto::FREE, unmap.time_us);
    Append(segment.added, proto::SEGMENT_REMOVE, unmap.time_us);
    segments_[segment.added.address] = segment;
    WriteTotal(segment.added, unmap.time_us);
  }
}

void UnmappedSegments::AfterMap(const Event& map) {
  for (auto next = segments_.lower_bound(map.address);
       next != segments_.end() && Covers(map, next->first);) {
    const Segment segment = std::move(segments_.extract(next++).mapped());
    Append(segment.added, proto::SEGMENT_ADD, map.time_us);
    for (const auto& [address, block] : segment.blocks) Append(block, proto::ALLOC, map.time_us);
    WriteTotal(segment.added, map.time_us);
  }
}

bool UnmappedSegments::Follow(const Event& event) {
  const auto after = segments_.upper_bound(event.address);
  if (after == segments_.begin()) return false;
  auto& [added, blocks] = std::prev(after)->second;
  if (added.pool_index != event.pool_index || !Covers(added, event.address)) return false;
  if (event.kind == proto::ALLOC) {
    blocks[event.address] = event;
  } else if (event.kind == proto::FREE) {
    blocks.erase(event.address);
  } else if (event.kind == proto::SEGMENT_REMOVE) {
    WriteTotal(segments_.extract(std::prev(after)).mapped().added, event.time_us);
  }
  return true;
}

void UnmappedSegments::Append(Event like, proto::Kind kind, int64_t time_us) {
  like.kind = kind;
  like.time_us = time_us;
  if (kind != proto::ALLOC && kind != proto::SEGMENT_ADD) like.extra = like.stack = 0;
  writer_.Append(like);
}

void UnmappedSegments::WriteTotal(const Event& segment, int64_t time_us) {
  Event total = segment;
  total.address = total.size = 0;
  for (const auto& [address, each] : segments_) {
    if (each.added.pool_index == segment.pool_index) total.size += each.added.size;
  }
  Append(total, proto::UNMAPPED, time_us);
}

}  // namespace vramtrace::preload
