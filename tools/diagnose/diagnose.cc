#include "tools/diagnose/diagnose.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/numbers.h"
#include "tools/diagnose/causes.h"
#include "tools/diagnose/failures.h"
#include "tools/diagnose/fixes.h"
#include "tools/diagnose/free_space.h"
#include "tools/diagnose/last_fit.h"
#include "tools/diagnose/peaks.h"
#include "tools/diagnose/pins.h"
#include "tools/diagnose/request.h"
#include "tools/diagnose/sites.h"
#include "tools/replay/replay.h"
#include "tools/replay/torch_rules.h"

namespace vramtrace {
namespace {

// The outcome of a failure after which the process did no more work.
Outcome OutcomeOfEnding(const TraceReader& trace) {
  const auto& ending = trace.catalog().ending();
  if (trace.coverage() == Coverage::kFinished && ending) {
    return ending->has_exit_code() && ending->exit_code() == 0 ? Outcome::kSurvived
                                                               : Outcome::kFatal;
  }
  if (trace.coverage() == Coverage::kStillRunning) return Outcome::kSurvived;
  if (trace.coverage() == Coverage::kUnfinished && trace.WriterIsGone()) return Outcome::kFatal;
  return Outcome::kUnknown;
}

bool ShowsEveryFailure(const TraceReader& trace) {
  const Coverage coverage = trace.coverage();
  return (coverage == Coverage::kFinished || coverage == Coverage::kStillRunning ||
          coverage == Coverage::kUnfinished) &&
         trace.begin_event() == 0 && !trace.catalog().HasGap(proto::Gap::POOL_UNSEEN);
}

std::optional<int> RankOf(const Catalog& catalog) {
  for (const char* name : {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"}) {
    int rank = 0;
    if (absl::SimpleAtoi(std::string(catalog.Variable(name).value_or("")), &rank)) return rank;
  }
  return std::nullopt;
}

void DescribeTrace(const TraceReader& trace, Diagnosis& diagnosis) {
  const Catalog& catalog = trace.catalog();
  diagnosis.path = trace.path();
  diagnosis.process = catalog.process();
  diagnosis.rank = RankOf(catalog);
  diagnosis.ending = catalog.ending();
  diagnosis.components = catalog.components();
  diagnosis.coverage = trace.coverage();
  diagnosis.dropped_events = trace.begin_event();
  diagnosis.events = trace.end_event() - trace.begin_event();
  diagnosis.lost_events = trace.header().lost_events;
  diagnosis.stop_errno = trace.header().stop_errno;
  diagnosis.gaps = catalog.gaps();
}

// The pass over all events. Fills in the devices, and returns the failure to explain.
std::optional<Refusal> Survey(TraceReader& trace, Diagnosis& diagnosis) {
  const Catalog& catalog = trace.catalog();
  Replay replay(trace, 0);
  PeakFinder peaks;
  FailureSorter failures(catalog);
  while (const Event* event = replay.Next()) {
    peaks.Observe(*event, replay.ledger().figures(event->device));
    failures.Observe(*event);
  }
  const FailureSorter::Result sorted = failures.Finish(OutcomeOfEnding(trace));
  diagnosis.failures = sorted.counts;

  for (int ordinal = 0; ordinal < kMaxDevices; ++ordinal) {
    const DeviceSummary device = peaks.Summary(ordinal, catalog, replay.ledger());
    const bool failed = sorted.leading && sorted.leading->event.device == ordinal;
    if (!failed && !device.has_pool && device.driver.bytes == 0) continue;
    diagnosis.devices.push_back(device);
    const bool is_fullest =
        !diagnosis.peak || device.reserved.bytes > diagnosis.peak->reserved.bytes;
    if (sorted.leading ? failed : is_fullest) diagnosis.peak = device;
  }
  return sorted.leading;
}

void ExplainFailure(TraceReader& trace, const Refusal& refusal, const DeviceSummary& device,
                    Sites& sites, Diagnosis& diagnosis) {
  const Catalog& catalog = trace.catalog();
  const Event& event = refusal.event;
  const Replay replay(trace, event.index);
  const Ledger& ledger = replay.ledger();
  const TorchOptions options(catalog);
  const TorchRules rules(options);
  const bool by_pool = event.layer == proto::POOL;
  const bool is_expandable = options.Get("expandable_segments") == "True" ||
                             !ledger.live().Of(proto::POOL, proto::MAP).empty();

  Failure& failure = diagnosis.failure.emplace(Failure{
      .at = Moment::Of(event),
      .outcome = refusal.outcome,
      .device = event.device,
      .api = catalog.origin(event.origin).api(),
      .site = sites.Describe(event.stack),
      .evidence = {.request = event.size,
                   .needed = by_pool ? rules.SegmentFor(event.size) : event.size,
                   .refused_by_pool = by_pool,
                   .driver_refused = refusal.driver_refused,
                   .total = device.total_bytes,
                   .free = refusal.device_free,
                   .figures = ledger.figures(event.device)},
  });
  Evidence& evidence = failure.evidence;
  if (by_pool && is_expandable && refusal.driver_refused)
    evidence.needed = rules.PagesFor(event.size);
  diagnosis.causes = Judge(evidence);

  const Request request(catalog, event, evidence.needed, Headroom(evidence));
  const FreeSpace space(request, ledger);
  failure.largest_hole = space.LargestUsableHole();
  failure.releasable = space.releasable_bytes();
  if (std::ranges::count(diagnosis.causes, CauseKind::kFragmentation, &Cause::kind) != 0) {
    if (std::vector<PinGroup> pins = FindPins(ledger, request, sites); !pins.empty()) {
      diagnosis.fragmentation = {std::move(pins), FindLastFit(trace, request, failure)};
    }
  }
  diagnosis.fixes = SuggestFixes(diagnosis, options, is_expandable);
}

}  // namespace

Diagnosis Diagnose(TraceReader& trace) {
  Diagnosis diagnosis;
  const std::optional<Refusal> refusal = Survey(trace, diagnosis);
  diagnosis.causes = {{ShowsEveryFailure(trace) ? CauseKind::kNoGpuOom : CauseKind::kUndetermined}};
  if (const std::optional<DeviceSummary> device = diagnosis.peak) {
    Sites sites(trace.catalog());
    if (refusal) ExplainFailure(trace, *refusal, *device, sites, diagnosis);
    diagnosis.peak_owners =
        LargestOwners(Replay(trace, device->live.at.event + 1).ledger(), *device, sites);
  }
  DescribeTrace(trace, diagnosis);
  return diagnosis;
}

void SortByRelevance(std::vector<Diagnosis>& processes) {
  std::ranges::stable_sort(processes, {}, [](const Diagnosis& process) {
    const auto& failure = process.failure;
    return std::tuple(!failure, failure ? failure->outcome : Outcome::kSurvived,
                      failure ? process.process.start_unix_us() + failure->at.time_us : 0,
                      process.causes.front().kind != CauseKind::kUndetermined,
                      process.peak ? ~process.peak->reserved.bytes : UINT64_MAX);
  });
}

}  // namespace vramtrace
