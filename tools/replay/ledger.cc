#include "tools/replay/ledger.h"

#include <iterator>

namespace vramtrace {

void Ledger::CountPool(const Event& event, uint64_t sign) {
  Figures& figures = figures_[event.device];
  if (event.kind == proto::FREE_DEFERRED) {
    figures.awaiting_stream += sign * event.held();
  } else if (event.kind == proto::LIMIT) {
    figures.limit = event.size;
  } else if (event.kind == proto::SEGMENT_ADD || event.kind == proto::MAP) {
    figures.reserved += sign * event.size;
    const bool unbacked = sign == kAdd
                              ? !IsBacked(event.address) && unbacked_.insert(event.address).second
                              : unbacked_.erase(event.address) != 0;
    if (unbacked) figures.unbacked += sign * event.size;
  }
}

void Ledger::CountDriver(const Event& event, uint64_t sign) {
  if (event.kind == proto::ALLOC || event.kind == proto::HANDLE_CREATE) {
    figures_[event.device].driver += sign * event.size;
  }
  if (event.kind != proto::ALLOC && event.kind != proto::MAP) return;
  if (sign == kAdd) {
    driver_ranges_[event.address] = event.address + event.size;
  } else {
    driver_ranges_.erase(event.address);
  }
}

bool Ledger::IsBacked(uint64_t address) const {
  const auto after = driver_ranges_.upper_bound(address);
  return after != driver_ranges_.begin() && std::prev(after)->second > address;
}

}  // namespace vramtrace
