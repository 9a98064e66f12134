#include "tools/analysis/failure_context.h"

#include <algorithm>

#include "tools/diagnose/causes.h"
#include "tools/analysis/outside_pools.h"
#include "tools/allocators/frameworks.h"
#include "tools/allocators/torch_rules.h"

namespace vramtrace {
namespace {

uint64_t StartOfSample(const TraceReader& trace, const Event& failure) {
  return std::max(trace.BeginOf(trace.RunOf(failure.index)),
                  Excess(failure.index, OccupancyTracker::kLongestSample));
}

std::optional<PoolFigures> PoolAtFault(const Catalog& catalog, const Ledger& ledger,
                                       const Event& failure) {
  if (failure.in_pool()) {
    return PoolFigures{catalog.books().pool(failure.book).framework, failure.book,
                       ledger.pool(failure.book)};
  }
  std::vector<PoolFigures> pools = PoolsOf(ledger, catalog, failure.device);
  std::erase_if(pools, [](const PoolFigures& pool) { return pool.figures.borrowed != 0; });
  if (pools.empty()) return std::nullopt;
  return std::ranges::max(pools, {}, [](const PoolFigures& pool) {
    return std::pair(pool.figures.cached(), pool.figures.reserved);
  });
}

}  // namespace

Scene::Scene(TraceReader& trace, const Refusal& refusal, const OccupancyTracker& survey)
    : replay_(trace, StartOfSample(trace, refusal.event), trace.RunOf(refusal.event.index)) {
  const Catalog& catalog = trace.catalog();
  const Event& failure = refusal.event;
  OccupancyTracker samples(catalog);
  for (uint64_t next = StartOfSample(trace, failure); next < failure.index; ++next) {
    if (const Event* event = replay_.Next()) samples.Observe(*event, ledger());
  }
  if (const auto& sample = samples.latest(failure.device);
      sample && sample->at.event + 1 == failure.index) {
    evidence_.occupancy = *sample;
    evidence_.free = sample->free;
  }
  if (const proto::Device* device = catalog.FindDevice(failure.device);
      device != nullptr && device->total_bytes() != 0) {
    evidence_.total = device->total_bytes();
  }
  evidence_.request = failure.size;
  evidence_.wanted_addresses = catalog.origin(failure.origin).api() == "cuMemAddressReserve";
  evidence_.memory = static_cast<proto::Memory>(failure.memory);
  evidence_.refused_by_pool = failure.in_pool();
  evidence_.driver_refused = refusal.driver_refused;
  evidence_.figures = evidence_.device = ledger().figures(failure.device);

  pool_ = PoolAtFault(catalog, ledger(), failure);
  if (pool_) {
    evidence_.figures = ledger().Alone(pool_->book, failure.device);
    evidence_.sizing = survey.SizingOf(pool_->book);
    is_expandable_ = pool_->framework == proto::PYTORCH &&
                     (TorchOptions(catalog.process()).Get("expandable_segments") == "True" ||
                      !ledger().live().Of(pool_->book, proto::MAP).empty());
  }
  evidence_.device.limit = evidence_.figures.limit;
  evidence_.needed = Needed(catalog, refusal);
}

uint64_t Scene::Needed(const Catalog& catalog, const Refusal& refusal) const {
  const uint64_t size = refusal.event.size;
  if (size == 0) {
    // A context, a module or a launch wanted more than was free, if that is believable.
    const uint64_t most = std::max(LargestContext(evidence_.total.value_or(0)), kGiB / 2);
    return std::min(evidence_.free.value_or(0), most) + 1;
  }
  if (!pool_ || !refusal.event.in_pool()) return DriverBytesFor(size);
  if (pool_->framework != proto::PYTORCH) return RoundUp(size, FactsOf(pool_->framework).alignment);
  const TorchRules rules{TorchOptions(catalog.process())};
  return is_expandable_ && refusal.driver_refused ? rules.PagesFor(size) : rules.SegmentFor(size);
}

}  // namespace vramtrace
