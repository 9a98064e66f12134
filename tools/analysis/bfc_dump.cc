#include "tools/analysis/bfc_dump.h"

namespace vramtrace::logs {

Catalog CatalogOf(const LoggedFailure& oom) {
  proto::Batch batch;
  proto::Origin& origin = *batch.add_origins();
  origin.set_layer(proto::POOL);
  origin.set_framework(oom.pool.value_or(proto::JAX));
  for (size_t i = 1; i <= oom.dump.operations.size(); ++i) {
    batch.add_frames();
    batch.add_stacks()->set_frame(i);
  }
  for (const auto& [name, number] : oom.dump.operations) {
    batch.mutable_frames(static_cast<int>(number - 1))->set_operation(name);
  }
  Catalog catalog;
  catalog.Add(batch);
  return catalog;
}

void EnterChunks(const LoggedFailure& oom, Ledger& ledger) {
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
  for (const Chunk& chunk : oom.dump.chunks) {
    if (regions.empty() || chunk.starts_region ||
        chunk.address != regions.back().address + regions.back().size) {
      regions.push_back({.address = chunk.address});
    }
    regions.back().size += chunk.size;
  }
  for (const Chunk& region : regions) enter(proto::SEGMENT_ADD, region);
  for (const Chunk& chunk : oom.dump.chunks) {
    if (chunk.in_use) enter(proto::ALLOC, chunk);
  }
}

}  // namespace vramtrace::logs
