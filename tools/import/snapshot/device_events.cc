#include "tools/import/snapshot/device_events.h"

#include <algorithm>

#include "tools/allocators/frameworks.h"
#include "tools/model/call_site.h"

namespace vramtrace::snapshot {
namespace {

constexpr const char* kSegmentApi = "cudaMalloc";
constexpr const char* kPageApi = "cuMemMap";
constexpr const char* kSampleApi = "cudaMemGetInfo";

}  // namespace

DeviceEvents::DeviceEvents(Device& device, const Settings& settings, Stacks& stacks,
                           TraceWriter& writer)
    : ordinal_(device.ordinal),
      history_(device.history),
      settings_(settings),
      stacks_(stacks),
      writer_(writer),
      pages_(device, settings),
      start_(Rewind(device, pages_)),
      book_(writer.IndexOf({.layer = proto::POOL, .device = ordinal_})),
      has_stacks_(std::ranges::any_of(history_, [&stacks](const Entry& entry) {
        return entry.action == Action::kAlloc && stacks.RootOf(entry.frames) != 0;
      })) {}

void DeviceEvents::WriteStart() {
  const char* usual_api = std::exchange(pool_api_, kStartingStateApi);
  for (const Segment& unit : start_.segments) AddUnit(unit);
  // A block's rounding depends on where the next one starts.
  for (const Block& block : start_.blocks) {
    if (!TorchRules::IsSmallRequest(block.size)) large_blocks_.insert(block.address);
  }
  for (const Block& block : start_.blocks) {
    AddBlock(block);
    if (block.awaits_stream) DeferFree(block.address);
  }
  pool_api_ = usual_api;
}

void DeviceEvents::WriteNext(int64_t time_us) {
  time_us_ = time_us;
  const Entry& entry = history_[next_++];
  if (entry.action == Action::kAlloc) FollowBackward(entry);
  if (entry.action == Action::kSegmentAlloc || entry.action == Action::kSegmentMap)
    CountRetry(entry);
  switch (entry.action) {
    case Action::kAlloc:
      return AddBlock({entry, entry.rounding == 0 ? 0 : entry.size + entry.rounding});
    case Action::kFreeRequested:
      return DeferFree(entry.address);
    case Action::kFreeCompleted:
    case Action::kFree:
      if (!TorchRules::IsSmallRequest(entry.size)) large_blocks_.erase(entry.address);
      return Write(InPool(entry), {.address = entry.address, .kind = proto::FREE});
    case Action::kSegmentAlloc:
      return AddUnit({entry});
    case Action::kSegmentFree:
      return RemoveUnit({entry});
    case Action::kSegmentMap:
      for (const Segment& page : pages_.Of(entry)) AddUnit(page);
      return;
    case Action::kSegmentUnmap:
      for (const Segment& page : pages_.Of(entry)) RemoveUnit(page);
      return;
    case Action::kOutOfMemory:
      Write({proto::DEVICE, kSampleApi}, {.size = entry.address, .kind = proto::DEVICE_FREE});
      return Write({proto::POOL, pool_api_, entry.stream, entry.private_pool},
                   {.size = entry.size, .stack = StackOf(entry), .kind = proto::FAILURE});
  }
}

StackId DeviceEvents::StackOf(const Range& range) {
  if (const StackId stack = stacks_.Of(range.frames)) return stack;
  if (pool_api_ == kStartingStateApi)
    return history_.empty() ? 0 : stacks_.StandIn(kOlderThanHistory);
  return has_stacks_ ? stacks_.StandIn(kBackwardPass) : 0;
}

// Autograd's threads have no Python stack, except in hooks and in checkpointed layers. So a pass
// lasts from the first request without one until the thread that was asking before asks again.
void DeviceEvents::FollowBackward(const Entry& request) {
  if (!has_stacks_) return;
  if (stacks_.Of(request.frames) != 0) {
    if (is_in_backward_ && caller_ != pickle::Value() &&
        stacks_.RootOf(request.frames) != stacks_.RootOf(caller_)) {
      return;
    }
    is_in_backward_ = false;
    caller_ = request.frames;
  } else if (!std::exchange(is_in_backward_, true)) {
    Write({proto::POOL, pool_api_}, {.kind = proto::BACKWARD});
  }
}

// When the driver refuses a segment, the allocator frees its cache and asks again. Both entries
// then have the one request's frames, as they would not after empty_cache().
void DeviceEvents::CountRetry(const Entry& growth) {
  if (next_ < 2 || settings_.collects_garbage()) return;
  const Entry& before = history_[next_ - 2];
  if ((before.action == Action::kSegmentFree || before.action == Action::kSegmentUnmap) &&
      has_stacks_ && before.frames.items().data() == growth.frames.items().data()) {
    ++retries_;
  }
}

// A page's handle is not shown, so its address stands for it.
void DeviceEvents::AddUnit(const Segment& unit) {
  units_[unit.address] = unit;
  has_private_pools_ |= unit.private_pool != 0;
  const StackId stack = StackOf(unit);
  const auto write = [&](const Source& source, proto::Kind kind, uint64_t handle = 0) {
    Write(source, {.address = unit.address,
                   .size = unit.size,
                   .extra = handle,
                   .stack = stack,
                   .kind = kind});
  };
  if (unit.is_expandable) {
    write({proto::DRIVER, kPageApi}, proto::HANDLE_CREATE);
    write({proto::DRIVER, kPageApi}, proto::MAP, unit.address);
  } else {
    write({proto::DRIVER, kSegmentApi}, proto::ALLOC);
  }
  write(InPool(unit), unit.is_expandable ? proto::MAP : proto::SEGMENT_ADD);
}

void DeviceEvents::RemoveUnit(const Segment& unit) {
  const auto write = [&](const Source& source, proto::Kind kind) {
    Write(source, {.address = unit.address, .kind = kind});
  };
  write(InPool(unit), unit.is_expandable ? proto::UNMAP : proto::SEGMENT_REMOVE);
  if (unit.is_expandable) {
    write({proto::DRIVER, kPageApi}, proto::UNMAP);
    write({proto::DRIVER, kPageApi}, proto::HANDLE_DESTROY);
  } else {
    write({proto::DRIVER, kSegmentApi}, proto::FREE);
  }
  units_.erase(unit.address);
}

void DeviceEvents::AddBlock(const Block& block) {
  uint64_t held = block.held != 0 ? block.held : settings_.Rounded(block.size);
  if (!TorchRules::IsSmallRequest(block.size)) {
    const auto after = std::next(large_blocks_.insert(block.address).first);
    const Segment* unit = block.held == 0 ? UnitAt(block.address) : nullptr;
    if (unit != nullptr && !unit->is_expandable) {
      const uint64_t end =
          std::min(unit->address + unit->size, after == large_blocks_.end() ? UINT64_MAX : *after);
      held = settings_.HeldIn(end - block.address, held);
    }
  }
  Write(InPool(block), {.address = block.address,
                        .size = block.size,
                        .extra = held - block.size,
                        .stack = StackOf(block),
                        .kind = proto::ALLOC});
}

void DeviceEvents::DeferFree(uint64_t address) {
  const Event* block = writer_.live().Find(book_, proto::ALLOC, address);
  if (block == nullptr) return;
  Event deferred = *block;
  deferred.time_us = time_us_;
  deferred.stack = 0;
  deferred.kind = proto::FREE_DEFERRED;
  writer_.Append(deferred);
}

const Segment* DeviceEvents::UnitAt(uint64_t address) const {
  const auto after = units_.upper_bound(address);
  if (after == units_.begin()) return nullptr;
  const Segment& unit = std::prev(after)->second;
  return address < unit.address + unit.size ? &unit : nullptr;
}

// Older entries do not name their private pool, but their segment does.
DeviceEvents::Source DeviceEvents::InPool(const Range& range) const {
  const Segment* unit = has_private_pools_ ? UnitAt(range.address) : nullptr;
  return {proto::POOL, pool_api_, range.stream,
          unit != nullptr ? unit->private_pool : range.private_pool};
}

void DeviceEvents::Write(const Source& source, Event event) {
  if (source != last_source_) {
    OriginId& origin = origins_[source];
    if (origin == 0) {
      origin = writer_.Define(records::Origin{.layer = source.layer,
                                              .api = source.api,
                                              .device = ordinal_,
                                              .stream = source.stream,
                                              .private_pool = source.private_pool});
    }
    last_source_ = source;
    last_origin_ = origin;
  }
  event.time_us = time_us_;
  event.origin = last_origin_;
  event.pool_index = source.layer == proto::POOL ? book_ : static_cast<PoolIndex>(source.layer);
  event.device = ordinal_;
  writer_.Append(event);
}

}  // namespace vramtrace::snapshot
