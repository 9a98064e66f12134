#include "tools/analysis/leaks.h"

#include <algorithm>
#include <array>
#include <functional>
#include <map>

#include "tools/diagnose/causes.h"
#include "tools/analysis/peaks.h"
#include "tools/analysis/steps.h"
#include "tools/analysis/ledger_cursor.h"

namespace vramtrace {
namespace {

// Growth that would take longer than this to fill the device is no cause for alarm.
constexpr uint64_t kHorizonSteps = 100'000;

struct GroupTotal {
  uint64_t bytes = 0;
  uint64_t blocks = 0;
};

// The starts of the window's thirds, of its last tenth, and its end.
enum Mark : uint8_t { kStart, kThird, kTwoThirds, kLate, kEnd, kMarks };
using History = std::array<GroupTotal, kMarks>;
using Marks = std::array<const Step*, kMarks>;

// A long run's first half is left out, since caches fill there.
std::optional<Marks> ChooseMarks(const std::vector<Step>& steps) {
  if (steps.size() < kWarmUpSteps + 4) return std::nullopt;
  const size_t last = steps.size() - 1;
  const size_t first = last < 12 ? kWarmUpSteps : last / 2;
  const size_t span = last - first;
  // A loop that frees nothing is building something, such as a model's layers.
  const auto window = std::span(steps).subspan(first, span);
  if (2 * static_cast<size_t>(std::ranges::count(window, true, &Step::frees)) < span) {
    return std::nullopt;
  }
  return Marks{&steps[first], &steps[first + span / 3], &steps[first + 2 * span / 3],
               &steps[last - std::max<size_t>(1, span / 10)], &steps[last]};
}

bool KeepsRising(const History& history, const Marks& marks, uint64_t GroupTotal::*figure) {
  const auto at = [&](Mark mark) { return history[mark].*figure; };
  if (at(kStart) >= at(kThird) || at(kThird) >= at(kTwoThirds) || at(kTwoThirds) >= at(kEnd)) {
    return false;
  }
  const auto rate = [&](Mark from, Mark to) {
    return static_cast<double>(SaturatingSub(at(to), at(from))) /
           static_cast<double>(marks[to]->number - marks[from]->number);
  };
  // One that gains a block only now and then may have gained none of late.
  const bool was_due =
      rate(kStart, kEnd) * static_cast<double>(marks[kEnd]->number - marks[kLate]->number) >= 1;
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

}  // namespace

std::optional<Leak> FindLeak(TraceReader& trace, const Diagnosis& diagnosis,
                             const DeviceSummary& device, SiteResolver& sites, StageClassifier& stages) {
  const std::optional<Marks> marks = ChooseMarks(diagnosis.steps);
  if (!marks) return std::nullopt;
  const Step& first = *(*marks)[kStart];
  const Step& last = *(*marks)[kEnd];
  if (last.floor <= first.floor) return std::nullopt;

  std::map<StackId, History> histories;
  for (size_t mark = 0; mark < kMarks; ++mark) {
    const LedgerCursor cursor(trace, (*marks)[mark]->start.event);
    for (const Event* block : LiveBlocks(cursor.ledger(), device)) {
      GroupTotal& group = histories[block->stack][mark];
      group.bytes += block->size;
      ++group.blocks;
    }
  }

  Leak leak;
  uint64_t gained = 0;
  std::map<size_t, LeakingLine> lines;
  const uint64_t steps = last.number - first.number;
  for (const auto& [stack, history] : histories) {
    const bool gains_blocks = KeepsRising(history, *marks, &GroupTotal::blocks);
    if (gains_blocks ? history[kEnd].bytes <= history[kStart].bytes
                     : !KeepsRising(history, *marks, &GroupTotal::bytes) || stages.IsInModule(stack) ||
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
  }
  leak.bytes_per_step = gained / steps;
  // If the whole does not grow with them, these only take the place of something else.
  if (leak.bytes_per_step == 0 || last.floor - first.floor < gained / 2) return std::nullopt;

  for (auto& [group, line] : lines) leak.lines.push_back(std::move(line));
  std::ranges::stable_sort(leak.lines, std::greater(), &LeakingLine::bytes_per_step);
  // What a caller keeps of a module is its output, which comes from one line.
  leak.keeps_graph = std::ranges::count_if(leak.stacks, [&](StackId stack) {
                       return stages.Of(stack) == TrainingStage::kForward;
                     }) > 1;
  leak.events_per_step = (last.start.event - first.start.event) / steps;
  if (!diagnosis.failure) {
    const Step& last_whole = diagnosis.steps[diagnosis.steps.size() - 2];
    const double packing =
        static_cast<double>(SaturatingSub(last.reserved, first.reserved)) / static_cast<double>(gained);
    if (const auto left = StepsLeft(device, last_whole, leak, std::clamp(packing, 1.0, 2.0))) {
      leak.runs_out_at_step = last_whole.peak_step + *left + 1;
      if (*left > kHorizonSteps) return std::nullopt;
    }
  }
  return leak;
}

void BlameLeak(const Leak& leak, Diagnosis& diagnosis) {
  std::vector<Cause>& causes = diagnosis.causes;
  const Cause cause{CauseKind::kLeak, leak.bytes};
  if (!diagnosis.failure) return causes.push_back(cause);
  const FailureState& state = diagnosis.failure->state;
  const CauseKind lead = causes.front().kind;
  const uint64_t live =
      std::max(state.device.live, state.device.reserved == 0 ? state.device.driver : 0);
  const uint64_t lacking = SaturatingSub(state.request, Headroom(state) + state.stats.cached());
  if (lead == CauseKind::kOversizedRequest || lead == CauseKind::kHostOom || leak.bytes < lacking ||
      leak.bytes < live / 10) {
    return;
  }
  // Whatever else is put right, a leak fills the room that was won. Only holes can be worse.
  const bool leads = lead != CauseKind::kFragmentation || causes.front().bytes <= leak.bytes;
  causes.insert(leads ? causes.begin() : causes.end(), cause);
}

}  // namespace vramtrace
