#include "tools/import/log/address_map.h"

#include <algorithm>

#include "tools/diagnose/causes.h"
#include "tools/diagnose/pins.h"

namespace vramtrace::logs {
namespace {

// Stack number N is operation number N.
Catalog CatalogOf(const Report& report) {
  proto::Batch batch;
  proto::Origin& origin = *batch.add_origins();
  origin.set_layer(proto::POOL);
  origin.set_framework(report.pool.value_or(proto::JAX));
  for (size_t i = 1; i <= report.operations.size(); ++i) {
    batch.add_frames();
    batch.add_stacks()->set_frame(i);
  }
  for (const auto& [name, number] : report.operations) {
    batch.mutable_frames(static_cast<int>(number - 1))->set_operation(name);
  }
  Catalog catalog;
  catalog.Add(batch);
  return catalog;
}

}  // namespace

std::optional<AddressMap> AddressMap::Of(Report& report) {
  constexpr uint64_t kPastAnyAddress = uint64_t{1} << 60;
  if (report.chunks.empty() || !report.live) return std::nullopt;
  std::ranges::sort(report.chunks, {}, &Chunk::address);
  AddressMap map;
  uint64_t live = 0;
  uint64_t end = 0;
  for (const Chunk& chunk : report.chunks) {
    if (chunk.size == 0 || chunk.address < end || chunk.address >= kPastAnyAddress) {
      return std::nullopt;
    }
    end = chunk.address + chunk.size;
    map.reserved += chunk.size;
    if (chunk.in_use) {
      live += chunk.size;
    } else {
      ++map.holes;
      map.largest_hole = std::max(map.largest_hole, chunk.size);
    }
  }
  const bool is_whole =
      Agrees(live, *report.live) && Agrees(map.reserved, report.reserved.value_or(map.reserved));
  return is_whole ? std::optional(map) : std::nullopt;
}

std::optional<Fragmentation> PinsInDump(const Report& report, const Evidence& evidence) {
  const Catalog catalog = CatalogOf(report);
  Ledger ledger;
  uint64_t index = 0;
  const auto event = [&index](proto::Kind kind, uint64_t address, uint64_t size, StackId stack) {
    return Event{.index = index++,
                 .address = address,
                 .size = size,
                 .origin = 1,
                 .stack = stack,
                 .kind = kind,
                 .book = proto::POOL};
  };
  // Old dumps do not mark their regions, but a gap in the addresses does.
  Chunk region;
  const auto close_region = [&] {
    if (region.size != 0) ledger.Apply(event(proto::SEGMENT_ADD, region.address, region.size, 0));
  };
  for (const Chunk& chunk : report.chunks) {
    if (chunk.starts_region || chunk.address != region.address + region.size) {
      close_region();
      region = {.address = chunk.address};
    }
    region.size += chunk.size;
    if (chunk.in_use) ledger.Apply(event(proto::ALLOC, chunk.address, chunk.size, chunk.operation));
  }
  close_region();

  const Request request(catalog, ledger, event(proto::FAILURE, 0, evidence.request, 0), proto::POOL,
                        evidence.needed, Headroom(evidence));
  Sites sites(catalog);
  std::vector<PinGroup> pins = FindPins(ledger, request, sites);
  if (pins.empty()) return std::nullopt;
  return Fragmentation{std::move(pins), std::nullopt};
}

}  // namespace vramtrace::logs
