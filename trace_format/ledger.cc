#include "trace_format/ledger.h"

#include <iterator>

namespace vramtrace {

MemoryStats Ledger::Alone(PoolIndex pool_index, int device) const {
  MemoryStats stats = pool(pool_index);
  stats.driver = devices_[device].driver + devices_[device].unbacked - stats.unbacked;
  stats.driver_rounding = devices_[device].driver_rounding;
  return stats;
}

void Ledger::CountPool(const Event& event, uint64_t sign) {
  if (event.kind == proto::SEGMENT_ADD || event.kind == proto::MAP)
    return CountSegment(event, sign);
  for (MemoryStats* stats : {&pools_[event.pool_index], &devices_[event.device]}) {
    if (event.kind == proto::FREE_DEFERRED) {
      const bool counts = stats == &pools_[event.pool_index] || !IsOffDevice(event.address);
      if (counts) stats->awaiting_stream += sign * event.held();
    } else if (event.kind == proto::LIMIT) {
      stats->limit = event.size != 0 ? std::optional(event.size) : std::nullopt;
    } else if (event.kind == proto::RESERVED) {
      stats->reserved += sign * event.size;
    } else if (event.kind == proto::UNMAPPED) {
      stats->unmapped += sign * event.size;
    }
  }
  if (event.kind == proto::RESERVED) devices_[event.device].driver += sign * event.size;
}

void Ledger::CountSegment(const Event& segment, uint64_t sign) {
  const Key key(segment.pool_index, segment.address);
  const Backing backing = sign == kAdd ? backings_[key] = BackingOf(segment) : backings_[key];
  if (sign == kRemove) backings_.erase(key);

  const uint64_t bytes = sign * segment.size;
  MemoryStats& pool = pools_[segment.pool_index];
  MemoryStats& device = devices_[segment.device];
  pool.reserved += bytes;
  if (backing.is_off_device) {
    pool.borrowed += bytes;
    off_device_segments_ += sign;
  } else if (backing.lender >= proto::POOL) {
    // The lender's block gives way to the blocks inside it.
    pool.borrowed += bytes;
    device.live -= bytes;
    const Key block(backing.lender, segment.address);
    sign == kAdd ? void(lent_.insert(block)) : void(lent_.erase(block));
  } else {
    device.reserved += bytes;
    if (backing.lender != proto::DRIVER) {
      pool.unbacked += bytes;
      device.unbacked += bytes;
    }
  }
}

void Ledger::CountDriver(const Event& event, uint64_t sign) {
  MemoryStats& device = devices_[event.device];
  const uint64_t bytes = sign * (event.kind == proto::ALLOC ? event.held() : event.size);
  if (event.memory == proto::IMPORTED) {
    device.imported += bytes;
  } else if (event.kind != proto::MAP) {
    (event.memory == proto::MANAGED       ? device.managed
     : event.memory == proto::PINNED_HOST ? device.pinned_host
                                          : device.driver) += bytes;
  }
  if (event.kind == proto::ALLOC && event.memory == proto::ON_DEVICE) {
    device.driver_rounding += sign * event.extra;
  }
  if (event.kind != proto::ALLOC && event.kind != proto::MAP) return;
  if (sign == kAdd) {
    driver_ranges_[event.address] = {event.address + event.size, event.memory};
  } else {
    driver_ranges_.erase(event.address);
  }
}

Ledger::Backing Ledger::BackingOf(const Event& segment) const {
  Backing backing = BackingInDriver(segment.address);
  // Pools three deep all have a block at this address, and the newest is the nearest.
  const Event* newest = nullptr;
  for (size_t pool_index = proto::POOL; pool_index < pools_.size(); ++pool_index) {
    const Event* block = pool_index == segment.pool_index
                             ? nullptr
                             : live_.Find(pool_index, proto::ALLOC, segment.address);
    if (block != nullptr && block->size >= segment.size &&
        (newest == nullptr || block->index > newest->index)) {
      newest = block;
    }
  }
  if (newest != nullptr) backing.lender = newest->pool_index;
  return backing;
}

Ledger::Backing Ledger::BackingInDriver(uint64_t address) const {
  const auto after = driver_ranges_.upper_bound(address);
  if (after == driver_ranges_.begin() || std::prev(after)->second.end <= address) return {};
  return {proto::DRIVER, std::prev(after)->second.memory != proto::ON_DEVICE};
}

}  // namespace vramtrace
