#include "tools/replay/what_if.h"

#include <algorithm>
#include <ranges>
#include <span>
#include <tuple>
#include <utility>

#include "tools/analysis/call_sites.h"
#include "tools/analysis/ledger_cursor.h"
#include "tools/analysis/starting_state.h"
#include "tools/replay/allocator_config.h"
#include "tools/replay/predictor.h"

namespace vramtrace {
namespace {

// Lower is better.
std::pair<bool, bool> DoubtsAbout(const Alternative& alternative) {
  const Prediction& prediction = alternative.prediction;
  return {!prediction.result.succeeds(),
          prediction.unverified && prediction.unverified != UnverifiedReason::kUnsettledPeak};
}

// A bisection takes many runs. So it is done for the recorded settings, which come first, for the
// likeliest change, and then only for those that one run shows to do better than both.
void FindSmallestDevices(const Predictor& predictor, std::span<const SimConfig> configs,
                         uint64_t least, std::span<Alternative> alternatives) {
  const auto bisect = [&](const std::vector<size_t>& numbers) {
    std::vector<SimConfig> chosen;
    chosen.reserve(numbers.size());
    for (const size_t number : numbers) chosen.push_back(configs[number]);
    uint64_t best = UINT64_MAX;
    for (const auto [number, smallest] :
         std::views::zip(numbers, SmallestDevices(predictor, chosen, least))) {
      alternatives[number].smallest_device = smallest;
      best = std::min(best, smallest.value_or(best));
    }
    return best;
  };
  auto others = std::views::iota(size_t{1}, configs.size()) | std::ranges::to<std::vector>();
  std::vector<size_t> leaders = {0};
  if (!others.empty()) {
    leaders.push_back(
        std::ranges::min(others, {}, [&](size_t each) { return DoubtsAbout(alternatives[each]); }));
    std::erase(others, leaders.back());
  }
  const uint64_t best = bisect(leaders);
  if (best != UINT64_MAX && !others.empty()) {
    std::vector<SimConfig> probes;
    for (const size_t number : others) {
      probes.emplace_back(configs[number]).capacity =
          SaturatingSub(best, std::max(4 * kMiB, best / 200));
    }
    std::vector<size_t> better;
    for (const auto [number, result] : std::views::zip(others, predictor.Run(probes))) {
      if (result.succeeds()) better.push_back(number);
    }
    others = std::move(better);
  }
  bisect(others);
}

// Here the peak is part of the answer, as it is not of a fix. It is promised within 1%, and the
// spread comes from a few runs only, so half of that is allowed.
void CheckPeakSpread(Prediction& prediction) {
  if (!prediction.unverified && prediction.peak_spread > prediction.result.peak_reserved / 200) {
    prediction.unverified = UnverifiedReason::kUnsettledPeak;
  }
}

Alternative Describe(std::vector<Setting> settings, Prediction prediction, SiteResolver& sites) {
  CheckPeakSpread(prediction);
  const SimResult& result = prediction.result;
  return {std::move(settings), prediction,
          result.succeeds() ? std::nullopt : std::optional(sites.Describe(result.at.stack)),
          std::nullopt};
}

void Search(TraceReader& trace, const Analysis& analysis, const DeviceSummary& device,
            WhatIf& answer) {
  const Predictor predictor(trace, analysis);
  answer.reproduction = predictor.reproduction();
  std::vector<ConfigChange> choices =
      ChoicesFor(analysis.process, answer.framework, predictor.recorded(),
                 device.at_end.limit.has_value(), analysis.traits.largest_segment);
  choices.insert(choices.begin(), {{}, predictor.recorded()});
  std::vector<SimConfig> configs;
  std::ranges::transform(choices, std::back_inserter(configs), &ConfigChange::config);
  std::vector<Prediction> predictions = predictor.Predict(configs);
  // The model places inherited blocks anew, but what the recorded settings took is known.
  if (predictions.front().result.began_mid_run && analysis.dropped_events == 0)
    predictions.front().result.peak_reserved = device.peaks.reserved.bytes;
  SiteResolver sites(trace.catalog());
  for (size_t i = 0; i < choices.size(); ++i) {
    answer.alternatives.push_back(Describe(choices[i].settings, predictions[i], sites));
  }
  FindSmallestDevices(predictor, configs, device.peaks.allocated.bytes, answer.alternatives);
  std::ranges::stable_sort(answer.alternatives, {}, [](const Alternative& each) {
    return std::tuple(DoubtsAbout(each), each.smallest_device.value_or(UINT64_MAX),
                      each.prediction.result.peak_reserved);
  });
}

absl::Status TryOne(TraceReader& trace, const Analysis& analysis, const WhatIfQuery& query,
                    WhatIf& answer) {
  const auto choose = [&](const SimConfig& recorded) -> absl::StatusOr<ConfigChange> {
    if (!query.settings) return ConfigChange{{}, recorded};
    return ParseChoice(analysis.process, answer.framework, recorded, *query.settings);
  };
  // Whether the settings can be read does not depend on the job.
  const absl::StatusOr<ConfigChange> choice = choose(SimConfig());
  if (!choice.ok()) return choice.status();
  const Predictor predictor(trace, analysis, [&](const SimConfig& recorded) {
    SimConfig config = choose(recorded)->config;
    config.capacity = query.capacity;
    return config;
  });
  answer.reproduction = predictor.reproduction();
  SiteResolver sites(trace.catalog());
  answer.alternatives.push_back(Describe(choice->settings, predictor.of_variation(), sites));
  return absl::OkStatus();
}

bool HasRequests(TraceReader& trace) {
  LedgerCursor cursor(trace, EndOfStartingState(trace));
  while (const Event* event = cursor.Next()) {
    if (event->kind == proto::ALLOC && event->in_pool()) return true;
  }
  return false;
}

}  // namespace

absl::StatusOr<WhatIf> RunWhatIf(TraceReader& trace, const Analysis& analysis,
                                 const WhatIfQuery& query) {
  const std::optional<proto::Framework> framework = ModelledFramework(analysis);
  if (!framework || !analysis.main_device) {
    return absl::FailedPreconditionError(
        "replay has models of PyTorch's caching allocator and of TensorFlow's and JAX's BFC, and "
        "this job's memory was in none of them");
  }
  if (!analysis.failure && !HasRequests(trace)) {
    return absl::FailedPreconditionError(
        "its history has no requests, so there is nothing to replay");
  }
  const DeviceSummary& device = *analysis.main_device;
  WhatIf answer{.framework = *framework,
                .capacity = query.capacity ? query.capacity : device.total_bytes,
                .ends_at_failure = analysis.failure.has_value(),
                .is_search = !query.settings && !query.capacity,
                .window_start = analysis.dropped_events != 0 ? std::optional(analysis.first_event)
                                                             : std::nullopt,
                .reproduction = {},
                .alternatives = {}};
  if (answer.is_search) {
    Search(trace, analysis, device, answer);
  } else if (absl::Status status = TryOne(trace, analysis, query, answer); !status.ok()) {
    return status;
  }
  return answer;
}

}  // namespace vramtrace
