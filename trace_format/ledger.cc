#include "trace_format/ledger.h"

#include <iterator>

namespace vramtrace {

Figures Ledger::Alone(BookId book, int device) const {
  Figures figures = pool(book);
  figures.driver = devices_[device].driver + devices_[device].unbacked - figures.unbacked;
  figures.driver_rounding = devices_[device].driver_rounding;
  return figures;
}

void Ledger::CountPool(const Event& event, uint64_t sign) {
  if (event.kind == proto::SEGMENT_ADD || event.kind == proto::MAP)
    return CountSegment(event, sign);
  for (Figures* figures : {&pools_[event.book], &devices_[event.device]}) {
    if (event.kind == proto::FREE_DEFERRED) {
      const bool counts = figures == &pools_[event.book] || !IsOffDevice(event.address);
      if (counts) figures->awaiting_stream += sign * event.held();
    } else if (event.kind == proto::LIMIT) {
      figures->limit = event.size != 0 ? std::optional(event.size) : std::nullopt;
    } else if (event.kind == proto::RESERVED) {
      figures->reserved += sign * event.size;
    } else if (event.kind == proto::UNMAPPED) {
      figures->unmapped += sign * event.size;
    }
  }
  if (event.kind == proto::RESERVED) devices_[event.device].driver += sign * event.size;
}

void Ledger::CountSegment(const Event& segment, uint64_t sign) {
  const Key key(segment.book, segment.address);
  const Backing backing = sign == kAdd ? backings_[key] = BackingOf(segment) : backings_[key];
  if (sign == kRemove) backings_.erase(key);

  const uint64_t bytes = sign * segment.size;
  Figures& pool = pools_[segment.book];
  Figures& device = devices_[segment.device];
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
  Figures& device = devices_[event.device];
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
  for (size_t book = proto::POOL; book < pools_.size(); ++book) {
    const Event* block =
        book == segment.book ? nullptr : live_.Find(book, proto::ALLOC, segment.address);
    if (block != nullptr && block->size >= segment.size &&
        (newest == nullptr || block->index > newest->index)) {
      newest = block;
    }
  }
  if (newest != nullptr) backing.lender = newest->book;
  return backing;
}

Ledger::Backing Ledger::BackingInDriver(uint64_t address) const {
  const auto after = driver_ranges_.upper_bound(address);
  if (after == driver_ranges_.begin() || std::prev(after)->second.end <= address) return {};
  return {proto::DRIVER, std::prev(after)->second.memory != proto::ON_DEVICE};
}

}  // namespace vramtrace
