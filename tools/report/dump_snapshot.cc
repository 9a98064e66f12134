#include "tools/report/dump_snapshot.h"

#include <utility>

#include "tools/report/device_report.h"

namespace vramtrace {

std::optional<Picture> PictureOfDump(const logs::Answer& answer, SiteTable& table) {
  if (!answer.map || !answer.findings.lead) return std::nullopt;
  const logs::Report& report = *answer.findings.lead;
  Ledger ledger;
  logs::EnterChunks(report, ledger);

  absl::flat_hash_set<uint64_t> pins;
  if (const auto& fragmentation = answer.diagnosis.fragmentation) {
    for (const PinGroup& group : fragmentation->pins) {
      for (const Block& block : group.blocks) pins.insert(block.address);
    }
  }
  const Catalog catalog = logs::CatalogOf(report);
  DeviceSummary device;
  device.has_pool = true;
  device.pools = {{catalog.books().pool(proto::POOL).framework, proto::POOL, {}, {}}};
  Phases phases(catalog);
  return Camera(catalog, std::move(pins), kFullPicture, phases, table).Take(ledger, device, 0);
}

}  // namespace vramtrace
