#include "tools/replay/what_if.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "tools/analysis/call_sites.h"
#include "tools/analysis/ledger_cursor.h"
#include "tools/analysis/starting_state.h"
#include "tools/replay/allocator_config.h"
#include "tools/replay/predictor.h"

namespace vramtrace {
namespace {

void Rank(const Predictor& predictor, const std::vector<SimConfig>& configs, uint64_t least,
          std::vector<Alternative>& alternatives) {
  const auto smallest = SmallestDevices(predictor, configs, least);
  for (size_t i = 0; i < configs.size(); ++i) alternatives[i].smallest_device = smallest[i];
  std::ranges::stable_sort(alternatives, {}, [](const Alternative& each) {
    const Prediction& prediction = each.prediction;
    const bool is_sure =
        !prediction.unverified || prediction.unverified == UnverifiedReason::kUnsettledPeak;
    return std::tuple(!prediction.result.succeeds(), !is_sure,
                      each.smallest_device.value_or(UINT64_MAX), prediction.result.peak_reserved);
  });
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
  Rank(predictor, configs, device.peaks.allocated.bytes, answer.alternatives);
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
