#include "tools/diagnose/diagnose.h"

#include <utility>

#include "tools/analysis/bfc_dump.h"
#include "tools/analysis/blocking_allocations.h"
#include "tools/analysis/free_space.h"
#include "tools/analysis/ledger_cursor.h"
#include "tools/diagnose/causes.h"
#include "tools/model/exit_status.h"
#include "tools/projection/projection.h"

namespace vramtrace {
namespace {

bool ShowsEveryFailure(const ProcessInfo& info) {
  const bool went_well =
      info.coverage == Coverage::kStillRunning ||
      (info.ending && info.ending->has_exit_code() && info.ending->exit_code() == 0);
  return LacksNoEvent(info.coverage) &&
         (info.dropped_events == 0 || info.keeps_peaks_and_failures) && info.lost_events == 0 &&
         !info.HasGap(proto::Gap::HISTORY) && !info.HasGap(proto::Gap::DRIVER_CALLS) &&
         !info.HasGap(proto::Gap::POOL_UNSEEN) &&
         (went_well || !info.HasGap(proto::Gap::POOL_REFUSALS));
}

// With no failure in it, a log shows that there was none only if it shows what happened instead.
bool ShowsOtherOutcome(const logs::LogFacts& log, const FailureCounts& counts) {
  using OtherKind = logs::OtherError::Kind;
  if (log.ends_in_traceback) return false;
  if (!log.error || log.error->kind == OtherKind::kMention) return counts.absorbed != 0;
  return log.error->kind == OtherKind::kException || log.error->kind == OtherKind::kMessage ||
         log.error->kind == OtherKind::kKernelTooLarge;
}

// Not every lack of memory shows as a refused request.
Diagnosis::Doubt DoubtAbout(const Analysis& analysis) {
  constexpr double kLeastFreeShare = 0.03;
  if (analysis.failure) return Diagnosis::kNoDoubt;
  if (analysis.exception && analysis.exception->reads_as_oom()) return Diagnosis::kException;
  if (analysis.HasGap(proto::Gap::CHILD)) return Diagnosis::kChild;
  const auto was_nearly_full = [](const DeviceSummary& device) {
    if (!device.latest || !device.total_bytes) return false;
    // The sample may be older than the last requests.
    const uint64_t since = SaturatingSub(device.driver.bytes, device.latest->stats.driver);
    return SaturatingSub(device.latest->free, since) <
           ShareOf(*device.total_bytes, kLeastFreeShare);
  };
  return SeverityOf(analysis) == Severity::kCrash &&
                 std::ranges::any_of(analysis.devices, was_nearly_full)
             ? Diagnosis::kNearlyFull
             : Diagnosis::kNoDoubt;
}

std::vector<Cause> CausesOf(const Analysis& analysis) {
  if (!analysis.failure) {
    const bool is_clear =
        analysis.log ? ShowsOtherOutcome(*analysis.log, analysis.failures)
                     : ShowsEveryFailure(analysis) && DoubtAbout(analysis) == Diagnosis::kNoDoubt;
    return {{is_clear ? CauseKind::kNoGpuOom : CauseKind::kUndetermined}};
  }
  const logs::LoggedFailure* logged = analysis.logged_failure();
  if (logged != nullptr && logged->on_host) return {{CauseKind::kHostOom, logged->own}};
  return ClassifyOom(analysis.failure->state);
}

std::optional<Fragmentation> FragmentationIn(TraceReader& trace, const Failure& failure) {
  const size_t run = trace.RunOf(failure.event());
  const LedgerCursor cursor(trace, failure.event(), run);
  const FailedRequest request(trace.catalog(), cursor.ledger(), failure);
  SiteResolver sites(trace.catalog());
  std::vector<BlockingGroup> blockers = FindBlockingAllocations(cursor.ledger(), request, sites);
  if (blockers.empty()) return std::nullopt;
  return Fragmentation{std::move(blockers), FindLastFit(trace, request, failure),
                       trace.BeginOf(run) == 0};
}

std::optional<Fragmentation> FragmentationIn(const logs::LoggedFailure& logged,
                                             const Failure& failure) {
  const Catalog catalog = logs::CatalogOf(logged);
  Ledger ledger;
  logs::EnterChunks(logged, ledger);
  SiteResolver sites(catalog);
  std::vector<BlockingGroup> blockers =
      FindBlockingAllocations(ledger, {catalog, ledger, failure}, sites);
  if (blockers.empty()) return std::nullopt;
  for (BlockingGroup& group : blockers) {
    for (Block& block : group.blocks) block.allocated.reset();
  }
  return Fragmentation{std::move(blockers), std::nullopt};
}

void BlameOomKiller(const proto::HostOom& kill, Diagnosis& process) {
  std::erase_if(process.causes, [&process](const Cause& cause) {
    return cause.kind == CauseKind::kHostOom ||
           (!process.failure && cause.kind != CauseKind::kLeak);
  });
  const auto limit = kill.limit_bytes() != 0 ? std::optional(kill.limit_bytes()) : std::nullopt;
  process.causes.insert(process.causes.begin(), {CauseKind::kHostOom, limit});
  process.fixes = {{FixKind::kUseLessRam}};
}

}  // namespace

Diagnosis Diagnose(Analysis analysis, TraceReader* trace) {
  Diagnosis diagnosis;
  diagnosis.causes = CausesOf(analysis);
  diagnosis.doubt = DoubtAbout(analysis);
  static_cast<Analysis&>(diagnosis) = std::move(analysis);
  if (const auto projection = trace != nullptr ? Project(*trace, diagnosis) : std::nullopt) {
    diagnosis.needs = projection->needs;
    BlameCapacity(diagnosis);
  }
  if (const auto& failure = diagnosis.failure;
      failure && diagnosis.Blames(CauseKind::kFragmentation)) {
    const logs::LoggedFailure* logged = diagnosis.logged_failure();
    if (logged != nullptr && logged->dump.is_whole)
      diagnosis.fragmentation = FragmentationIn(*logged, *failure);
    if (trace != nullptr && failure->pool)
      diagnosis.fragmentation = FragmentationIn(*trace, *failure);
  }
  if (diagnosis.trends.leak) BlameLeak(*diagnosis.trends.leak, diagnosis);
  if (diagnosis.causes.front().kind == CauseKind::kLeak) diagnosis.trends.spike.reset();
  if (const proto::HostOom* kill = HostOomOf(diagnosis)) BlameOomKiller(*kill, diagnosis);
  return diagnosis;
}

Diagnosis Diagnose(TraceReader& trace, Depth depth) {
  return Diagnose(Analyze(trace, depth), depth == Depth::kFull ? &trace : nullptr);
}

}  // namespace vramtrace
