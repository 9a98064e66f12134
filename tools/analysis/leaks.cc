#include "tools/analysis/leaks.h"

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <utility>

#include "tools/analysis/group_by.h"
#include "tools/analysis/ledger_cursor.h"
#include "tools/analysis/peaks.h"
#include "tools/analysis/steps.h"

namespace vramtrace {
namespace {

// Growth that would take longer than this to fill the device is no cause for alarm.
constexpr uint64_t kHorizonSteps = 100'000;

struct Amount {
  uint64_t bytes = 0;
  uint64_t blocks = 0;
};

// The starts of the thirds of the steps that are judged, of their last tenth, and their end.
enum Mark : uint8_t { kStart, kThird, kTwoThirds, kLate, kEnd, kMarks };
using History = std::array<Amount, kMarks>;
using Marks = std::array<Step, kMarks>;

// A long run's first half is left out, since caches fill there.
std::optional<Marks> ChooseMarks(std::span<const Step> early, std::span<const Step> steps) {
  if (steps.empty() || steps.back().number < kWarmUpSteps + 3) return std::nullopt;
  const auto at_or_before = [&](uint64_t number) {
    const auto known = number >= steps.front().number || early.empty() ? steps : early;
    const auto after = std::ranges::upper_bound(known, number, {}, &Step::number);
    return after == known.begin() ? known.front() : *std::prev(after);
  };
  const uint64_t last = steps.back().number;
  const Step first = at_or_before(last < 12 ? kWarmUpSteps : last / 2);
  const uint64_t span = SaturatingSub(last, first.number);
  // A loop that frees nothing is building something, such as a model's layers.
  const std::span judged(std::ranges::lower_bound(steps, first.number, {}, &Step::number),
                         steps.end() - 1);
  if (2 * std::ranges::count(judged, true, &Step::frees) < std::ssize(judged)) return std::nullopt;
  return Marks{first, at_or_before(first.number + span / 3),
               at_or_before(first.number + 2 * span / 3),
               at_or_before(last - std::max<uint64_t>(1, span / 10)), steps.back()};
}

// By stack, at the start of the step. Of a step before the window, only a checkpoint within it is
// left. That stands in, and gives the step its figures.
std::map<StackId, Amount> AmountsIn(Step& step, TraceReader& trace, const DeviceSummary& device) {
  std::map<StackId, Amount> amounts;
  const auto count = [&](const Ledger& ledger) {
    uint64_t floor = 0;
    for (const Event* block : LiveBlocks(ledger, device)) {
      Amount& amount = amounts[block->stack];
      amount = {amount.bytes + block->size, amount.blocks + 1};
      floor += block->index < step.start.event ? block->size : 0;
    }
    return floor;
  };
  const auto checkpoint = std::ranges::upper_bound(trace.early_checkpoints(), step.start.event, {},
                                                   &TraceReader::Part::first_event);
  if (checkpoint == trace.early_checkpoints().end()) {
    count(LedgerCursor(trace, step.start.event).ledger());
  } else if (std::vector<Event> events; trace.ReadCheckpoint(*checkpoint, events)) {
    Ledger ledger;
    for (const Event& event : events) ledger.Apply(event);
    step.floor = count(ledger);
    step.reserved = ledger.stats(device.ordinal).driver;
  }
  return amounts;
}

// It stops once the floor is known not to rise. An early step has none until it has been read.
std::map<StackId, History> HistoriesAt(Marks& marks, TraceReader& trace,
                                       const DeviceSummary& device) {
  std::map<StackId, History> histories;
  for (size_t mark = 0; mark < kMarks && marks[kEnd].floor > marks[kStart].floor; ++mark) {
    for (const auto& [stack, amount] : AmountsIn(marks[mark], trace, device))
      histories[stack][mark] = amount;
  }
  return histories;
}

bool KeepsRising(const History& history, const Marks& marks, uint64_t Amount::* figure) {
  const auto at = [&](Mark mark) { return history[mark].*figure; };
  if (at(kStart) >= at(kThird) || at(kThird) >= at(kTwoThirds) || at(kTwoThirds) >= at(kEnd)) {
    return false;
  }
  const auto rate = [&](Mark from, Mark to) {
    return static_cast<double>(SaturatingSub(at(to), at(from))) /
           static_cast<double>(marks[to].number - marks[from].number);
  };
  // One that gains a block only now and then may have gained none of late. The steps that are
  // judged may also hold one such gain more than their share.
  const uint64_t steps = marks[kEnd].number - marks[kStart].number;
  const uint64_t gained = at(kEnd) - at(kStart);
  const uint64_t surely_gained = gained < steps ? gained - 1 : gained;
  const bool was_due = surely_gained * (marks[kEnd].number - marks[kLate].number) >= steps;
  return rate(kTwoThirds, kEnd) >= rate(kStart, kThird) / 2 && (!was_due || at(kEnd) > at(kLate));
}

// `all = torch.cat([all, new])` keeps one block, which grows.
bool Concatenates(const CallSite& site) {
  const std::optional<ResolvedFrame>& line = site.package ? site.package : site.user;
  return line && ContainsAny(line->frame.source(), {"cat(", "concatenate(", "stack(", "append("});
}

// `packing` is how many bytes of the device each leaked byte takes.
std::optional<uint64_t> StepsLeft(const DeviceSummary& device, const Step& last, const Leak& leak,
                                  double packing) {
  std::optional<uint64_t> reach = device.total_bytes;
  if (const auto& sample = device.latest) {
    reach = sample->free + (device.has_pool ? sample->stats.reserved : sample->stats.driver);
  }
  if (const auto limit = device.at_end.limit) reach = std::min(*limit, reach.value_or(*limit));
  if (!reach) return std::nullopt;
  const auto room = static_cast<double>(SaturatingSub(*reach + leak.bytes, last.peak));
  return SaturatingSub(static_cast<uint64_t>(room / packing), leak.bytes) / leak.bytes_per_step;
}

// What a job gathers and then lets go of is no leak. At its exit everything goes, so it is the
// failure or the last request that counts.
bool WasFreed(const Leak& leak, TraceReader& trace, const Analysis& analysis,
              const DeviceSummary& device) {
  const uint64_t moment =
      analysis.failure ? analysis.failure->event() : analysis.traits.last_request;
  if (moment <= trace.begin_event()) return false;
  uint64_t left = 0;
  const LedgerCursor cursor(trace, moment);
  for (const Event* block : LiveBlocks(cursor.ledger(), device)) {
    if (std::ranges::binary_search(leak.stacks, block->stack)) left += block->size;
  }
  return left < leak.bytes / 4;
}

}  // namespace

std::optional<Leak> LeakShownByHolder(const Analysis& analysis,
                                      std::span<const Event* const> blocks, const Catalog& catalog,
                                      SiteResolver& sites) {
  if (!analysis.failure) return std::nullopt;
  const auto group = std::ranges::find_if(analysis.held_by, [&](const HeldGroup& each) {
    const Holder& holder = each.holders.front();
    return holder.is_collection() && holder.line && holder.record.is_users() &&
           !holder.record.function().ends_with("forward") &&
           each.bytes >= analysis.failure->state.device.live / 4 &&
           each.categories[Category::kParameters] == 0;
  });
  if (group == analysis.held_by.end()) return std::nullopt;
  // A list of a model's layers has one block from each module; a leak has one from each step.
  std::vector<uint64_t> births;
  for (const Event* block : blocks) {
    if (block->stack == group->site.id &&
        catalog.module(catalog.origin(block->origin).module()) == group->site.module) {
      births.push_back(block->index);
    }
  }
  const uint64_t passes = analysis.traits.backward_passes;
  const uint64_t steps = std::min<uint64_t>(births.size(), group->holders.front().record.count());
  if (steps < 2 ||
      (group->site.module.empty() && group->graph_bytes == 0 && (passes < 2 || steps + 1 < passes)))
    return std::nullopt;
  const uint64_t per_step = group->bytes / steps;
  return Leak{.lines = {{sites.Describe(group->site.id), group->bytes, per_step, group->stacks}},
              .stacks = group->stacks,
              .bytes = group->bytes,
              .bytes_per_step = per_step,
              .events_per_step =
                  (births.back() - births.front()) / (births.size() - 1) * (births.size() / steps),
              .keeps_graph = group->graph_bytes != 0,
              .runs_out_at_step = std::nullopt};
}

std::optional<Leak> FindLeak(TraceReader& trace, const Analysis& analysis,
                             std::span<const Step> early_steps, const DeviceSummary& device,
                             SiteResolver& sites, StageClassifier& stages) {
  std::optional<Marks> marks = ChooseMarks(early_steps, analysis.trends.steps);
  if (!marks) return std::nullopt;
  const Step& first = (*marks)[kStart];
  const Step& last = (*marks)[kEnd];
  const std::map<StackId, History> histories = HistoriesAt(*marks, trace, device);
  if (last.floor <= first.floor || last.number <= first.number) return std::nullopt;

  Leak leak;
  uint64_t gained = 0;
  std::map<size_t, LeakingLine> lines;
  const uint64_t steps = last.number - first.number;
  for (const auto& [stack, history] : histories) {
    const bool gains_blocks = KeepsRising(history, *marks, &Amount::blocks);
    if (gains_blocks ? history[kEnd].bytes <= history[kStart].bytes
                     : !KeepsRising(history, *marks, &Amount::bytes) || stages.IsInModule(stack) ||
                           !Concatenates(sites.Describe(stack))) {
      continue;
    }
    const uint64_t gain = history[kEnd].bytes - history[kStart].bytes;
    gained += gain;
    leak.bytes += history[kEnd].bytes;
    leak.is_one_growing_block = !gains_blocks && (leak.stacks.empty() || leak.is_one_growing_block);
    leak.stacks.push_back(stack);
    const auto [line, is_new] = lines.try_emplace(sites.GroupOf(stack));
    if (is_new) line->second.site = sites.Describe(stack);
    line->second.bytes_per_step += gain / steps;
    line->second.bytes += history[kEnd].bytes;
    line->second.stacks.push_back(stack);
  }
  leak.bytes_per_step = gained / steps;
  // If the whole does not grow with them, these only take the place of something else.
  if (leak.bytes_per_step == 0 || last.floor - first.floor < gained / 2) return std::nullopt;

  if (WasFreed(leak, trace, analysis, device)) return std::nullopt;

  for (auto& [group, line] : lines) leak.lines.push_back(std::move(line));
  std::ranges::stable_sort(leak.lines, std::greater(), &LeakingLine::bytes_per_step);
  // What a caller keeps of a module is its output, which comes from one line.
  leak.keeps_graph = std::ranges::count_if(leak.stacks, [&](StackId stack) {
                       return stages.Of(stack) == TrainingStage::kForward;
                     }) > 1;
  leak.events_per_step = (last.start.event - first.start.event) / steps;
  if (!analysis.failure) {
    const Step& last_whole = analysis.trends.steps[analysis.trends.steps.size() - 2];
    const double packing = static_cast<double>(SaturatingSub(last.reserved, first.reserved)) /
                           static_cast<double>(gained);
    if (const auto left = StepsLeft(device, last_whole, leak, std::clamp(packing, 1.0, 2.0))) {
      leak.runs_out_at_step = last_whole.peak_step + *left + 1;
      if (*left > kHorizonSteps) return std::nullopt;
    }
  }
  return leak;
}

std::optional<GcFreed> FindGcFreed(TraceReader& trace, const DeviceSummary& device,
                                   SiteResolver& sites) {
  GcFreed gc_freed;
  StackId worst = 0;
  std::map<StackId, uint64_t> freed;  // By the collection that is under way.
  uint64_t bytes = 0;
  LedgerCursor cursor(trace, 0);
  for (const Event* event = cursor.Peek(); event != nullptr; cursor.Next(), event = cursor.Peek()) {
    if (event->kind == proto::FREE && event->extra != 0 && event->device == device.ordinal) {
      if (const Event* block =
              cursor.ledger().live().Find(event->pool_index, proto::ALLOC, event->address)) {
        freed[block->stack] += block->size;
        bytes += block->size;
      }
    }
    // Only a collection that more work follows counts: at exit, the collector frees everything.
    if (event->kind != proto::ALLOC || freed.empty()) continue;
    ++gc_freed.collections;
    if (bytes > gc_freed.bytes) {
      gc_freed.bytes = bytes;
      worst =
          std::ranges::max_element(freed, {}, [](const auto& each) { return each.second; })->first;
    }
    freed.clear();
    bytes = 0;
  }
  if (gc_freed.collections < 2 || gc_freed.bytes <= device.peaks.live.bytes / 50)
    return std::nullopt;
  gc_freed.site = sites.Describe(worst);
  return gc_freed;
}

}  // namespace vramtrace
