#include "tools/allocators/model_device.h"

#include <algorithm>

namespace vramtrace {

uint64_t ModelDevice::ReserveAddresses(uint64_t size) {
  if (forced_address_) return *forced_address_;
  const auto gap = std::ranges::find_if(gaps_, [size](const auto& each) {
    return each.first == kSpace || each.first - each.second >= size;
  });
  const uint64_t start = gap->second;
  gap->second += size;
  if (gap->second == gap->first && gap->first != kSpace) gaps_.erase(gap);
  return Mirrored(start, size);
}

void ModelDevice::FreeAddresses(uint64_t address, uint64_t size) {
  if (forced_address_) return;
  uint64_t start = Mirrored(address, size);
  const uint64_t end = start + size;
  if (const auto before = gaps_.extract(start)) start = before.mapped();
  const auto after = gaps_.upper_bound(end);
  (after != gaps_.end() && after->second == end ? after->second : gaps_[end]) = start;
}

}  // namespace vramtrace
