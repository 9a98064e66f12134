#include "tools/analysis/bfc_dump.h"

#include <algorithm>

#include "tools/diagnose/causes.h"
#include "tools/analysis/blocking_allocations.h"

namespace vramtrace::logs {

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

void EnterChunks(const Report& report, Ledger& ledger) {
  const auto enter = [&ledger](proto::Kind kind, const Chunk& chunk) {
    ledger.Apply({.index = chunk.address,
                  .address = chunk.address,
                  .size = chunk.size,
                  .origin = 1,
                  .stack = chunk.operation,
                  .kind = kind,
                  .book = proto::POOL});
  };
  // Old dumps do not mark their regions, but a gap in the addresses does.
  std::vector<Chunk> regions;
  for (const Chunk& chunk : report.chunks) {
    if (regions.empty() || chunk.starts_region ||
        chunk.address != regions.back().address + regions.back().size) {
      regions.push_back({.address = chunk.address});
    }
    regions.back().size += chunk.size;
  }
  for (const Chunk& region : regions) enter(proto::SEGMENT_ADD, region);
  for (const Chunk& chunk : report.chunks) {
    if (chunk.in_use) enter(proto::ALLOC, chunk);
  }
}

std::optional<Fragmentation> PinsInDump(const Report& report, const Evidence& evidence) {
  const Catalog catalog = CatalogOf(report);
  Ledger ledger;
  EnterChunks(report, ledger);
  const Event failure{
      .size = evidence.request, .origin = 1, .kind = proto::FAILURE, .book = proto::POOL};
  const Request request(catalog, ledger, failure, proto::POOL, evidence.needed, Headroom(evidence));
  Sites sites(catalog);
  std::vector<PinGroup> pins = FindPins(ledger, request, sites);
  if (pins.empty()) return std::nullopt;
  return Fragmentation{std::move(pins), std::nullopt};
}

}  // namespace vramtrace::logs
