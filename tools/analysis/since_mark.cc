#include "tools/analysis/since_mark.h"

#include <array>
#include <vector>

#include "tools/analysis/ledger_cursor.h"

namespace vramtrace {

std::optional<uint64_t> FirstMark(TraceReader& trace, std::string_view phase) {
  std::vector<Event> events;
  for (EventStream stream(trace, trace.window(), 0); stream.Next(events);) {
    for (const Event& event : events) {
      if (event.kind == proto::MARK && trace.catalog().label(event.size) == phase)
        return event.index;
    }
  }
  return std::nullopt;
}

PeakSince FindPeakSince(TraceReader& trace, std::span<const DeviceSummary> devices,
                        uint64_t since) {
  std::array<const DeviceSummary*, kMaxDevices> by_ordinal{};
  for (const DeviceSummary& device : devices) by_ordinal[device.ordinal] = &device;
  const auto counts = [&](const Event& block) {
    const DeviceSummary* device = by_ordinal[block.device];
    return (block.kind == proto::ALLOC || block.kind == proto::HANDLE_CREATE) &&
           block.index >= since && block.memory == proto::ON_DEVICE && device != nullptr &&
           (device->has_pool ? block.in_pool() : block.pool_index == proto::DRIVER);
  };
  PeakSince peak{devices.empty() ? nullptr : devices.data(), since};
  std::array<uint64_t, kMaxDevices> live{};
  uint64_t most = 0;
  for (LedgerCursor cursor(trace, since); const Event* event = cursor.Peek(); cursor.Next()) {
    if (const proto::Kind ended = KindEndedBy(event->kind); ended != proto::KIND_UNKNOWN) {
      const Event* block = cursor.ledger().live().Find(event->pool_index, ended, event->address);
      if (block != nullptr && counts(*block)) live[block->device] -= block->size;
    } else if (counts(*event)) {
      live[event->device] += event->size;
      if (live[event->device] <= most) continue;
      most = live[event->device];
      peak = {by_ordinal[event->device], event->index};
    }
  }
  return peak;
}

}  // namespace vramtrace
