#include "tools/analysis/bfc_dump.h"

#include <algorithm>

#include "tools/diagnose/causes.h"
#include "tools/analysis/blocking_allocations.h"

namespace vramtrace::logs {

std::optional<AddressMap> AddressMap::Of(ParsedOom& oom) {
  constexpr uint64_t kPastAnyAddress = uint64_t{1} << 60;
  if (oom.chunks.empty() || !oom.live) return std::nullopt;
  std::ranges::sort(oom.chunks, {}, &Chunk::address);
  AddressMap map;
  uint64_t live = 0;
  uint64_t end = 0;
  for (const Chunk& chunk : oom.chunks) {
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
      Agrees(live, *oom.live) && Agrees(map.reserved, oom.reserved.value_or(map.reserved));
  return is_whole ? std::optional(map) : std::nullopt;
}

Catalog CatalogOf(const ParsedOom& oom) {
  proto::Batch batch;
  proto::Origin& origin = *batch.add_origins();
  origin.set_layer(proto::POOL);
  origin.set_framework(oom.pool.value_or(proto::JAX));
  for (size_t i = 1; i <= oom.operations.size(); ++i) {
    batch.add_frames();
    batch.add_stacks()->set_frame(i);
  }
  for (const auto& [name, number] : oom.operations) {
    batch.mutable_frames(static_cast<int>(number - 1))->set_operation(name);
  }
  Catalog catalog;
  catalog.Add(batch);
  return catalog;
}

void EnterChunks(const ParsedOom& oom, Ledger& ledger) {
  const auto enter = [&ledger](proto::Kind kind, const Chunk& chunk) {
    ledger.Apply({.index = chunk.address,
                  .address = chunk.address,
                  .size = chunk.size,
                  .origin = 1,
                  .stack = chunk.operation,
                  .kind = kind,
                  .pool_index = proto::POOL});
  };
  // Old dumps do not mark their regions, but a gap in the addresses does.
  std::vector<Chunk> regions;
  for (const Chunk& chunk : oom.chunks) {
    if (regions.empty() || chunk.starts_region ||
        chunk.address != regions.back().address + regions.back().size) {
      regions.push_back({.address = chunk.address});
    }
    regions.back().size += chunk.size;
  }
  for (const Chunk& region : regions) enter(proto::SEGMENT_ADD, region);
  for (const Chunk& chunk : oom.chunks) {
    if (chunk.in_use) enter(proto::ALLOC, chunk);
  }
}

std::optional<Fragmentation> PinsInDump(const ParsedOom& oom, const FailureState& state) {
  const Catalog catalog = CatalogOf(oom);
  Ledger ledger;
  EnterChunks(oom, ledger);
  const Event failure{
      .size = state.request, .origin = 1, .kind = proto::FAILURE, .pool_index = proto::POOL};
  const FailedRequest request(catalog, ledger, failure, proto::POOL, state.needed, Headroom(state));
  SiteResolver sites(catalog);
  std::vector<BlockingGroup> blockers = FindBlockingAllocations(ledger, request, sites);
  if (blockers.empty()) return std::nullopt;
  return Fragmentation{std::move(blockers), std::nullopt};
}

}  // namespace vramtrace::logs
