#include "tools/report/dump_snapshot.h"

#include <utility>

#include "tools/report/device_report.h"

namespace vramtrace {

std::optional<MemorySnapshot> SnapshotOfDump(const logs::Answer& answer, SiteTable& table) {
  if (!answer.map || !answer.facts.lead) return std::nullopt;
  const logs::ParsedOom& oom = *answer.facts.lead;
  Ledger ledger;
  logs::EnterChunks(oom, ledger);

  absl::flat_hash_set<uint64_t> blockers;
  if (const auto& fragmentation = answer.diagnosis.fragmentation) {
    for (const BlockingGroup& group : fragmentation->blockers) {
      for (const Block& block : group.blocks) blockers.insert(block.address);
    }
  }
  const Catalog catalog = logs::CatalogOf(oom);
  DeviceSummary device;
  device.has_pool = true;
  device.pools = {{catalog.pool_table().pool(proto::POOL).framework, proto::POOL, {}, {}}};
  StageClassifier stages(catalog);
  return SnapshotBuilder(catalog, std::move(blockers), kFullSnapshot, stages, table).Take(ledger, device, 0);
}

}  // namespace vramtrace
