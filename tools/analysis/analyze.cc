#include "tools/analysis/analyze.h"

#include <algorithm>
#include <array>

#include "tools/analysis/step_detector.h"
#include "tools/analysis/categories.h"
#include "tools/diagnose/causes.h"
#include "tools/analysis/failure_context.h"
#include "tools/analysis/failure_classifier.h"
#include "tools/model/exit_status.h"
#include "tools/diagnose/fixes.h"
#include "tools/analysis/free_space.h"
#include "tools/analysis/gc_freed.h"
#include "tools/analysis/workload_traits.h"
#include "tools/analysis/outside_pools.h"
#include "tools/analysis/last_fit.h"
#include "tools/analysis/leaks.h"
#include "tools/analysis/libraries.h"
#include "tools/analysis/device_usage.h"
#include "tools/analysis/peaks.h"
#include "tools/analysis/blocking_allocations.h"
#include "tools/diagnose/ranks.h"
#include "tools/analysis/failed_request.h"
#include "tools/diagnose/savings.h"
#include "tools/analysis/call_sites.h"
#include "tools/analysis/steps.h"
#include "tools/analysis/process_info.h"
#include "tools/diagnose/candidate_fixes.h"
#include "tools/analysis/ledger_cursor.h"

namespace vramtrace {
namespace {

// The outcome of a failure after which the process did no more work.
Outcome OutcomeOfEnding(const TraceReader& trace) {
  if (trace.catalog().HasGap(proto::Gap::SNAPSHOT)) return Outcome::kUnknown;
  const auto& ending = trace.catalog().ending();
  if (trace.coverage() == Coverage::kFinished && ending) {
    return ending->has_exit_code() && ending->exit_code() == 0 ? Outcome::kSurvived
                                                               : Outcome::kFatal;
  }
  if (trace.coverage() == Coverage::kStillRunning) return Outcome::kSurvived;
  if (trace.coverage() == Coverage::kUnfinished && trace.WriterIsGone()) return Outcome::kFatal;
  return Outcome::kUnknown;
}

// The pass over all events. Fills in the devices, and returns the failure to explain.
std::optional<FailedAllocation> Survey(TraceReader& trace, DeviceUsageTracker& samples, TraitCollector& traits,
                              StepTracker* steps, SiteResolver& sites, Diagnosis& diagnosis) {
  const Catalog& catalog = trace.catalog();
  PeakFinder peaks;
  FailureClassifier failures(catalog);
  std::array<StackId, kMaxDevices> first_stacks{};
  const auto observe = [&](const Event& event, const Ledger& ledger) {
    peaks.Observe(event, ledger);
    samples.Observe(event, ledger);
    failures.Observe(event);
    if (first_stacks[event.device] == 0 && event.memory == proto::ON_DEVICE)
      first_stacks[event.device] = event.stack;
  };
  for (size_t excerpt = 0; excerpt < trace.window(); ++excerpt) {
    LedgerCursor cursor(trace, 0, excerpt);
    while (const Event* event = cursor.Next()) observe(*event, cursor.ledger());
  }
  LedgerCursor cursor(trace, 0);
  if (const Event* first = cursor.Peek()) diagnosis.first_event = EventTime::Of(*first);
  while (const Event* event = cursor.Next()) {
    observe(*event, cursor.ledger());
    traits.Observe(*event);
    if (steps != nullptr) steps->Observe(*event, cursor.ledger());
    diagnosis.last_event = EventTime::Of(*event);
  }
  diagnosis.traits = traits.traits();
  const FailureClassifier::Result sorted = failures.Finish(OutcomeOfEnding(trace));
  diagnosis.failures = sorted.counts;

  for (int ordinal = 0; ordinal < kMaxDevices; ++ordinal) {
    DeviceSummary device = Summarize(peaks, ordinal, catalog, cursor.ledger());
    device.latest = samples.latest(ordinal);
    if (device.latest && device.latest->own_pid != 0) diagnosis.listed_pid = device.latest->own_pid;
    const bool failed = sorted.leading && sorted.leading->event.device == ordinal;
    const bool is_used = device.total_bytes || !device.pools.empty() || device.driver.bytes != 0;
    if (!failed && !is_used) continue;
    device.first_line = sites.UserLineOf(first_stacks[ordinal]);
    diagnosis.devices.push_back(device);
    const bool is_fullest =
        !diagnosis.peak || device.peaks.reserved.bytes > diagnosis.peak->peaks.reserved.bytes;
    if (sorted.leading ? failed : is_fullest) diagnosis.peak = device;
  }
  return sorted.leading;
}

std::string PhaseIn(const Ledger& ledger, const Catalog& catalog) {
  const Event* mark = ledger.live().Find(proto::DEVICE, proto::MARK, 0);
  return std::string(catalog.label(mark != nullptr ? mark->size : 0));
}

void ExplainFailure(TraceReader& trace, const FailedAllocation& failed_allocation, const DeviceUsageTracker& samples,
                    const DeviceSummary& device, SiteResolver& sites, Diagnosis& diagnosis) {
  const Catalog& catalog = trace.catalog();
  const Event& event = failed_allocation.event;
  const FailureContext context(trace, failed_allocation, samples);
  const Ledger& ledger = context.ledger();
  Failure& failure = diagnosis.failure.emplace(Failure{
      .at = EventTime::Of(event),
      .outcome = failed_allocation.outcome,
      .device = event.device,
      .api = catalog.origin(event.origin).api(),
      .site = sites.Describe(event.stack),
      .state = context.state(),
      .is_expandable = context.is_expandable(),
      .phase = PhaseIn(ledger, catalog),
      .pools = PoolsOf(ledger, catalog, event.device),
      .outside_pools = GroupsOutsidePools(ledger, catalog, event.device, sites),
      .grad_disabled = catalog.origin(event.origin).grad_disabled(),
  });
  const FailureState& state = failure.state;
  diagnosis.causes = ClassifyOom(state);
  diagnosis.lines = LargestLines(LiveBlocks(ledger, device), &event, sites);
  const std::optional<PoolStats>& pool = context.pool();
  if (!pool) return;
  failure.pool = pool->framework;
  if (const Event* step = ledger.live().Find(event.pool_index, proto::STEP, 0)) failure.step = step->size;

  const FailedRequest request(catalog, ledger, event, pool->pool_index, state.needed, Headroom(state));
  const FreeSpace space(request, ledger);
  failure.largest_hole = space.LargestUsableHole();
  failure.releasable = space.releasable_bytes();
  if (std::ranges::count(diagnosis.causes, CauseKind::kFragmentation, &Cause::kind) != 0) {
    if (std::vector<BlockingGroup> blockers = FindBlockingAllocations(ledger, request, sites); !blockers.empty()) {
      diagnosis.fragmentation = {std::move(blockers), FindLastFit(trace, request, failure),
                                 trace.BeginOf(trace.RunOf(event.index)) == 0};
    }
  }
}

std::vector<Holder> HoldersAtDriversPeak(TraceReader& trace, const DeviceSummary& device,
                                         SiteResolver& sites) {
  LedgerCursor cursor(trace, device.driver.at.event + 1);
  // If that was a segment, its pool says so before anything is freed or handed out.
  for (const Event* next = cursor.Peek(); next != nullptr; next = cursor.Peek()) {
    if (KindEndedBy(next->kind) != proto::KIND_UNKNOWN || next->kind == proto::ALLOC) break;
    cursor.Next();
  }
  return GroupsOutsidePools(cursor.ledger(), trace.catalog(), device.ordinal, sites);
}

void NoteUnseenPools(Diagnosis& diagnosis) {
  for (const Holder& group :
       diagnosis.failure ? diagnosis.failure->outside_pools : diagnosis.peak_holders) {
    if (!HasUnseenPool(group.library)) continue;
    proto::Gap& gap = diagnosis.gaps.emplace_back();
    gap.set_what(proto::Gap::POOL_REFUSALS);
    gap.set_reason("there is no adapter for " + group.library);
  }
}

bool ShowsEveryFailure(const Diagnosis& diagnosis) {
  const auto has_gap = [&diagnosis](proto::Gap::What what) {
    return std::ranges::count(diagnosis.gaps, what, &proto::Gap::what) != 0;
  };
  if (has_gap(proto::Gap::HISTORY)) return false;
  const Coverage coverage = diagnosis.coverage;
  const auto& ending = diagnosis.ending;
  const bool went_well = coverage == Coverage::kStillRunning ||
                         (ending && ending->has_exit_code() && ending->exit_code() == 0);
  return (coverage == Coverage::kFinished || coverage == Coverage::kStillRunning ||
          coverage == Coverage::kUnfinished) &&
         (diagnosis.dropped_events == 0 || diagnosis.keeps_peaks_and_failures) &&
         diagnosis.lost_events == 0 && !has_gap(proto::Gap::DRIVER_CALLS) &&
         !has_gap(proto::Gap::POOL_UNSEEN) && (went_well || !has_gap(proto::Gap::POOL_REFUSALS));
}

Diagnosis Measure(TraceReader& trace, TraitCollector& traits, StepTracker* steps, SiteResolver& sites,
                  StageClassifier& stages) {
  Diagnosis diagnosis;
  DeviceUsageTracker samples(trace.catalog());
  const std::optional<FailedAllocation> failed_allocation = Survey(trace, samples, traits, steps, sites, diagnosis);
  if (const std::optional<DeviceSummary> device = diagnosis.peak) {
    if (failed_allocation) {
      ExplainFailure(trace, *failed_allocation, samples, *device, sites, diagnosis);
    } else {
      diagnosis.peak_holders = HoldersAtDriversPeak(trace, *device, sites);
    }
    const LedgerCursor at_peak(trace, device->peaks.live.at.event + 1);
    const std::vector<const Event*> blocks = LiveBlocks(at_peak.ledger(), *device);
    diagnosis.peak_owners = LargestOwners(blocks, sites);
    diagnosis.peak_phase = PhaseIn(at_peak.ledger(), trace.catalog());
    if (!failed_allocation) diagnosis.lines = LargestLines(blocks, nullptr, sites);
    diagnosis.peak_composition = TotalsByCategory(
        blocks, Categorize(blocks, blocks.empty() ? 0 : blocks.back()->stack, stages));
  }
  DescribeTrace(trace, diagnosis);
  NoteUnseenPools(diagnosis);
  if (!diagnosis.failure) {
    diagnosis.causes = {
        {ShowsEveryFailure(diagnosis) ? CauseKind::kNoGpuOom : CauseKind::kUndetermined}};
  }
  return diagnosis;
}

}  // namespace

Diagnosis Measure(TraceReader& trace) {
  TraitCollector traits(trace.catalog());
  SiteResolver sites(trace.catalog());
  StageClassifier stages(trace.catalog());
  return Measure(trace, traits, nullptr, sites, stages);
}

Diagnosis Examine(TraceReader& trace) {
  TraitCollector traits(trace.catalog());
  SiteResolver sites(trace.catalog());
  StageClassifier stages(trace.catalog());
  const BoundaryGuess guess = GuessStepBoundary(trace, stages);
  StepTracker steps(trace.catalog(), guess.boundary, guess.device);
  Diagnosis diagnosis = Measure(trace, traits, guess.boundary != 0 ? &steps : nullptr, sites, stages);
  const std::optional<DeviceSummary> device = diagnosis.peak;
  if (!device) return diagnosis;
  if (const StackId boundary = FindStepBoundary(traits, diagnosis.failure, stages)) {
    const std::vector<Recurrence>& bursts = traits.bursts_by_stack();
    if (diagnosis.failure || guess.device != device->ordinal ||
        !AreAlike(bursts[guess.boundary], bursts[boundary])) {
      steps = StepTracker(trace.catalog(), boundary, device->ordinal);
      steps.Follow(trace, diagnosis.failure);
    }
    steps.Finish(diagnosis);
  }
  if (traits.collections() > 1) diagnosis.gc_freed = FindGcFreed(trace, *device, sites);
  diagnosis.leak = FindLeak(trace, diagnosis, *device, sites, stages);
  if (diagnosis.leak) {
    BlameLeak(*diagnosis.leak, diagnosis);
    if (diagnosis.causes.front().kind == CauseKind::kLeak) diagnosis.spike.reset();
  }
  return diagnosis;
}

void SeekFixes(TraceReader& trace, Diagnosis& diagnosis) {
  if (!diagnosis.failure || !diagnosis.peak) return;
  Failure& failure = *diagnosis.failure;
  if (failure.state.memory != proto::ON_DEVICE) return;
  const DeviceSummary& device = *diagnosis.peak;
  SiteResolver sites(trace.catalog());
  StageClassifier stages(trace.catalog());
  const LedgerCursor at_failure(trace, failure.at.event, trace.RunOf(failure.at.event));
  const std::vector<const Event*> blocks = LiveBlocks(at_failure.ledger(), device);
  failure.categories = TotalsByCategory(blocks, Categorize(blocks, failure.site.id, stages));
  failure.idle_in_graph_pools = IdleInGraphPools(at_failure.ledger(), trace.catalog(), device);
  diagnosis.savings = EstimateSavings(diagnosis, failure, blocks, stages, sites);
  diagnosis.configs = TryChanges(trace, diagnosis, failure, stages);
}

Diagnosis Diagnose(TraceReader& trace) {
  Diagnosis diagnosis = Examine(trace);
  SeekFixes(trace, diagnosis);
  return diagnosis;
}

void ConcludeJob(std::vector<Diagnosis>& processes) {
  RecognizeRanks(processes);
  CountRestarts(processes);
  for (Diagnosis& process : processes) process.fixes = SuggestFixes(process);
  std::ranges::stable_sort(processes, IsMoreSevere);
  for (Diagnosis& process : processes) BlameOomKiller(process);
  if (!processes.empty()) processes.front().ranks = CompareRanks(processes);
}

}  // namespace vramtrace
