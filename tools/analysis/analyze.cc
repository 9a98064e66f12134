#include "tools/analysis/analyze.h"

#include <algorithm>
#include <array>
#include <functional>
#include <ranges>
#include <utility>

#include "tools/analysis/call_sites.h"
#include "tools/analysis/categories.h"
#include "tools/analysis/device_usage.h"
#include "tools/analysis/failure_classifier.h"
#include "tools/analysis/failure_context.h"
#include "tools/analysis/free_space.h"
#include "tools/analysis/group_by.h"
#include "tools/analysis/holders.h"
#include "tools/analysis/leaks.h"
#include "tools/analysis/ledger_cursor.h"
#include "tools/analysis/libraries.h"
#include "tools/analysis/outside_pools.h"
#include "tools/analysis/peaks.h"
#include "tools/analysis/rank_env.h"
#include "tools/analysis/starting_state.h"
#include "tools/analysis/steps.h"
#include "tools/analysis/workload_traits.h"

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

void AddDevices(const Catalog& catalog, const Ledger& at_end, const PeakFinder& peaks,
                const DeviceUsageTracker& samples, const std::optional<FailedAllocation>& leading,
                Analysis& analysis) {
  for (int ordinal = 0; ordinal < kMaxDevices; ++ordinal) {
    DeviceSummary device = Summarize(peaks, ordinal, catalog, at_end);
    device.latest = samples.latest(ordinal);
    if (device.latest && device.latest->own_pid != 0) analysis.listed_pid = device.latest->own_pid;
    const bool failed = leading && leading->event.device == ordinal;
    const bool is_used = device.total_bytes || !device.pools.empty() || device.driver.bytes != 0;
    if (!failed && !is_used) continue;
    analysis.devices.push_back(device);
    const bool is_fullest = !analysis.main_device || device.peaks.reserved.bytes >
                                                         analysis.main_device->peaks.reserved.bytes;
    if (leading ? failed : is_fullest) analysis.main_device = device;
  }
}

// The pass over all events. Fills in the devices, and returns the failure to explain.
std::optional<FailedAllocation> ScanEvents(TraceReader& trace, DeviceUsageTracker& samples,
                                           TraitCollector& traits, StepTracker* steps,
                                           SiteResolver& sites, Analysis& analysis) {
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
  const uint64_t start = EndOfStartingState(trace);
  LedgerCursor cursor(trace, 0);
  for (const Event* inherited : cursor.ledger().live().All()) traits.ObserveInherited(*inherited);
  if (const Event* first = cursor.Peek()) analysis.first_event = EventTime::Of(*first);
  while (const Event* event = cursor.Next()) {
    observe(*event, cursor.ledger());
    if (event->index >= start || event->kind != proto::ALLOC) traits.Observe(*event);
    if (steps != nullptr) steps->Observe(*event, cursor.ledger());
    analysis.last_event = EventTime::Of(*event);
  }
  analysis.traits = traits.traits();
  const FailureClassifier::Result sorted = failures.Finish(OutcomeOfEnding(trace));
  analysis.failures = sorted.counts;

  AddDevices(catalog, cursor.ledger(), peaks, samples, sorted.leading, analysis);
  for (DeviceSummary& device : analysis.devices)
    device.first_line = sites.UserLineOf(first_stacks[device.ordinal]);
  if (auto& main = analysis.main_device)
    main->first_line = sites.UserLineOf(first_stacks[main->ordinal]);
  return sorted.leading;
}

std::vector<AllocationGroup> OutsidePoolsAtDriversPeak(TraceReader& trace,
                                                       const DeviceSummary& device,
                                                       SiteResolver& sites) {
  LedgerCursor cursor(trace, device.driver.at.event + 1);
  // If that was a segment, its pool says so before anything is freed or handed out.
  for (const Event* next = cursor.Peek(); next != nullptr; next = cursor.Peek()) {
    if (KindEndedBy(next->kind) != proto::KIND_UNKNOWN || next->kind == proto::ALLOC) break;
    cursor.Next();
  }
  return GroupsOutsidePools(cursor.ledger(), trace.catalog(), device.ordinal, sites);
}

// Only each line is described, since a job of hundreds of ranks keeps these for all of them.
std::vector<AllocationGroup> LargestUserLines(std::span<const Event* const> blocks,
                                              SiteResolver& sites) {
  constexpr size_t kMaxLines = 32;
  const BlockGroups stacks =
      GroupBy(GroupEach(blocks), [](const BlockGroup& each) { return each.largest->stack; });
  BlockGroups groups = GroupBy(
      stacks, [&](const BlockGroup& each) { return sites.UserFrameOf(each.largest->stack); });
  std::ranges::sort(groups, std::greater(), [](const BlockGroup& each) {
    return std::pair(each.bytes, each.largest->stack);
  });
  std::vector<AllocationGroup> lines;
  for (const BlockGroup& group : groups | std::views::take(kMaxLines)) {
    AllocationGroup& line = lines.emplace_back(AllocationGroup{{}, group.bytes, group.blocks});
    line.site.user = sites.UserLineOf(group.largest->stack);
    if (!line.site.user) lines.pop_back();
  }
  return lines;
}

Failure DescribeFailure(TraceReader& trace, const FailedAllocation& failed,
                        const DeviceUsageTracker& samples, SiteResolver& sites,
                        const DeviceSummary& device, Analysis& analysis) {
  const Catalog& catalog = trace.catalog();
  const Event& event = failed.event;
  const FailureContext context(trace, failed, samples);
  const Ledger& ledger = context.ledger();
  const FailureState& state = context.state();
  Failure failure{
      .at = EventTime::Of(event),
      .outcome = failed.outcome,
      .device = event.device,
      .api = catalog.origin(event.origin).api(),
      .site = sites.Describe(event),
      .requested = event.size != 0 ? std::optional(event.size) : std::nullopt,
      .state = state,
      .ledger = LedgerOf(state.total, state.free, state.usage, state.device),
      .is_expandable = context.is_expandable(),
      .phase = PhaseIn(ledger, catalog),
      .pools = PoolsOf(ledger, catalog, event.device),
      .outside_pools = GroupsOutsidePools(ledger, catalog, event.device, sites),
      .largest_hole = 0,
      .grad_disabled = catalog.origin(event.origin).grad_disabled(),
  };
  std::vector<const Event*> blocks = LiveBlocks(ledger, device);
  Event request = event;
  request.size = std::min(request.size, UINT64_MAX / 2);
  blocks.push_back(&request);
  analysis.user_lines = LargestUserLines(blocks, sites);

  const std::optional<PoolStats>& pool = context.pool();
  if (!pool) return failure;
  failure.pool = pool->framework;
  failure.source = {event, pool->pool_index};
  if (const Event* step = ledger.live().Find(event.pool_index, proto::STEP, 0))
    failure.step = step->size;
  const FailedRequest asked(catalog, ledger, failure);
  const FreeSpace space(asked, ledger);
  failure.largest_hole = space.LargestUsableHole();
  failure.releasable = space.releasable_bytes();
  return failure;
}

void DescribePeak(TraceReader& trace, const DeviceSummary& device, SiteResolver& sites,
                  Categorizer& categorizer, Analysis& analysis) {
  const LedgerCursor cursor(trace, device.peaks.live.at.event + 1);
  const std::vector<const Event*> blocks = LiveBlocks(cursor.ledger(), device);
  PeakContents& contents = analysis.at_peak;
  contents.lines = Grouper(trace.catalog(), sites).LargestLines(blocks);
  contents.phase = PhaseIn(cursor.ledger(), trace.catalog());
  contents.categories =
      TotalsByCategory(blocks, categorizer.Of(blocks, blocks.empty() ? 0 : blocks.back()->stack));
  if (!analysis.failure) analysis.user_lines = LargestUserLines(blocks, sites);
}

// Says what was live, and who held it: at the failure, or else at the fullest walk of the heap.
void DescribeHolders(TraceReader& trace, const DeviceSummary& device, SiteResolver& sites,
                     Categorizer& categorizer, Analysis& analysis) {
  const Catalog& catalog = trace.catalog();
  std::optional<Failure>& failure = analysis.failure;
  if (failure) failure->categories.emplace();
  if (failure && failure->state.memory != proto::ON_DEVICE) return;
  const Catalog::Walk* walk =
      failure ? FirstWalkAfter(catalog, failure->event()) : FullestWalk(catalog);
  if (!failure && (walk == nullptr || walk->header.event() == 0)) return;
  const LedgerCursor cursor =
      failure ? LedgerCursor(trace, failure->event(), trace.RunOf(failure->event()))
              : LedgerCursor(trace, walk->header.event());
  std::vector<const Event*> blocks = LiveBlocks(cursor.ledger(), device);
  std::vector<Category> categories = categorizer.Of(blocks, failure ? failure->site.id : 0);
  if (failure) failure->categories = TotalsByCategory(blocks, categories);
  if (walk == nullptr) return;
  analysis.held_by = GroupByHolders(*walk, blocks, categories, catalog, sites);
  analysis.holders_may_be_missing = walk->header.was_cut_short();

  std::optional<Leak>& leak = analysis.trends.leak;
  if (!leak) leak = LeakShownByHolder(analysis, blocks, catalog, sites);
  if (!leak) return;
  size_t leaked = 0;
  for (size_t i = 0; i < blocks.size(); ++i) {
    if (!std::ranges::binary_search(leak->stacks, blocks[i]->stack)) continue;
    blocks[leaked] = blocks[i];
    categories[leaked++] = categories[i];
  }
  leak->held_by =
      GroupByHolders(*walk, std::span(blocks).first(leaked), categories, catalog, sites);
}

void NoteUnseenPools(Analysis& analysis) {
  for (const AllocationGroup& group :
       analysis.failure ? analysis.failure->outside_pools : analysis.at_peak.outside_pools) {
    if (!HasUnseenPool(group.name)) continue;
    proto::Gap& gap = analysis.gaps.emplace_back();
    gap.set_what(proto::Gap::POOL_REFUSALS);
    gap.set_reason("there is no adapter for " + group.name);
  }
}

}  // namespace

std::string PhaseIn(const Ledger& ledger, const Catalog& catalog) {
  const Event* mark = ledger.live().Find(proto::DEVICE, proto::MARK, 0);
  return std::string(catalog.label(mark != nullptr ? mark->size : 0));
}

ProcessInfo DescribeTrace(const TraceReader& trace) {
  ProcessInfo info;
  const Catalog& catalog = trace.catalog();
  info.path = trace.path();
  info.process = catalog.process();
  info.rank = RankOf(catalog.process());
  info.ending = catalog.ending();
  // A notebook or a test runner reports an exception and goes on.
  if (info.ending && (info.ending->exit_code() != 0 || info.ending->has_signal()))
    info.exception = catalog.exception();
  info.components = catalog.components();
  info.coverage = trace.coverage();
  info.dropped_events = trace.begin_event();
  info.keeps_peaks_and_failures = trace.overview() && !trace.overview()->lacks_landmarks();
  info.events = trace.end_event() - trace.begin_event();
  info.lost_events = trace.header().lost_events;
  info.stop_errno = trace.header().stop_errno;
  info.gaps = catalog.gaps();
  // Once memory has escaped the hooks, the recorder starts CUPTI or says why it cannot.
  if (std::ranges::count(info.gaps, proto::Gap::CUPTI, &proto::Gap::what) > 1 ||
      std::ranges::contains(info.components, "CUPTI", &proto::Component::name)) {
    std::erase_if(info.gaps, [](const auto& gap) { return gap.reason() == kCuptiNotAskedFor; });
  }
  return info;
}

Analysis Analyze(TraceReader& trace, Depth depth) {
  const Catalog& catalog = trace.catalog();
  TraitCollector traits(trace);
  DeviceUsageTracker samples(catalog);
  SiteResolver sites(catalog);
  StageClassifier stages(catalog);
  const BoundaryGuess guess =
      depth == Depth::kFull ? GuessStepBoundary(trace, stages) : BoundaryGuess();
  StepTracker steps(trace, guess.boundary, guess.device);
  Analysis analysis;
  const std::optional<FailedAllocation> failed =
      ScanEvents(trace, samples, traits, guess.boundary != 0 ? &steps : nullptr, sites, analysis);
  const std::optional<DeviceSummary> device = analysis.main_device;
  if (device && failed)
    analysis.failure = DescribeFailure(trace, *failed, samples, sites, *device, analysis);
  if (device && !failed)
    analysis.at_peak.outside_pools = OutsidePoolsAtDriversPeak(trace, *device, sites);
  if (analysis.failure) analysis.failure->activity = stages.ActivityOf(analysis.failure->site.id);
  Categorizer categorizer(catalog, stages);
  if (device) DescribePeak(trace, *device, sites, categorizer, analysis);
  // Damage shows only once the events have been read.
  static_cast<ProcessInfo&>(analysis) = DescribeTrace(trace);
  NoteUnseenPools(analysis);
  if (!device || depth == Depth::kPeaks) return analysis;

  if (const StackId boundary = FindStepBoundary(traits, analysis.failure, stages);
      boundary != 0 &&
      (!catalog.HasGap(proto::Gap::SNAPSHOT) || RunsModelInEachPass(traits, boundary, stages))) {
    const std::vector<Recurrence>& bursts = traits.bursts_by_stack();
    if (failed || guess.device != device->ordinal ||
        !AreAlike(bursts[guess.boundary], bursts[boundary])) {
      steps = StepTracker(trace, boundary, device->ordinal);
      steps.Follow(trace, analysis.failure);
    }
    analysis.trends = steps.Finish(analysis.failure);
  }
  CountFewSteps(traits, stages, analysis.failure, analysis.trends);
  if (traits.collections() > 1) analysis.trends.gc_freed = FindGcFreed(trace, *device, sites);
  analysis.trends.leak = FindLeak(trace, analysis, steps.EarlySteps(), *device, sites, stages);
  DescribeHolders(trace, *device, sites, categorizer, analysis);
  return analysis;
}

}  // namespace vramtrace
