#include "tools/replay/predictor.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "tools/allocators/frameworks.h"
#include "tools/analysis/workload_traits.h"
#include "tools/replay/simulation.h"

namespace vramtrace {
namespace {

// How far a device's room may differ from one run to the next, as modules load lazily.
constexpr uint64_t kLargestMargin = 32 * kMiB;
constexpr uint64_t kMarginDivisor = 256;

AllocatorSettings SettingsOnRecord(const Catalog& catalog) {
  AllocatorSettings settings;
  // An option that we do not know shows itself if it moves a block.
  settings.torch.Read(TorchOptions(catalog.process())).IgnoreError();
  settings.torch.ties_go_to_older_segment = IsAtLeast(catalog, proto::PYTORCH, {2, 13});
  settings.tensorflow.collects = true;
  settings.jax.partitions = IsAtLeast(catalog, proto::JAX, {0, 11});
  return settings;
}

// A job can set some things by calls that leave no event, and builds differ from their versions.
std::vector<SimConfig> Alternatives(const SimConfig& config, proto::Framework framework) {
  std::vector<SimConfig> configs = {config};
  const auto vary = [&configs](auto member) {
    for (SimConfig other : std::vector(configs)) {
      bool& choice = member(other);
      choice = !choice;
      configs.push_back(other);
    }
  };
  if (framework == proto::PYTORCH) {
    vary([](SimConfig& each) -> bool& { return each.settings.torch.ties_go_to_older_segment; });
    vary([](SimConfig& each) -> bool& { return each.unknowns.frees_early; });
  } else if (framework == proto::JAX) {
    vary([](SimConfig& each) -> bool& { return each.settings.jax.grows; });
    vary([](SimConfig& each) -> bool& { return each.settings.jax.carves_exactly; });
    vary([](SimConfig& each) -> bool& { return each.settings.jax.partitions; });
  } else {
    vary([](SimConfig& each) -> bool& { return each.settings.tensorflow.grows; });
    vary([](SimConfig& each) -> bool& { return each.settings.tensorflow.collects; });
  }
  return configs;
}

// Only a snapshot can come from there.
bool RanOnWindows(const Catalog& catalog) {
  return std::ranges::any_of(
      catalog.frames(), [](const proto::Frame& frame) { return frame.file().find(":/") == 1; });
}

std::optional<UnverifiedReason> WhyTraceIsUnverified(const TraceReader& trace,
                                                     const Analysis& analysis) {
  const Catalog& catalog = trace.catalog();

  const bool ends_too_soon = analysis.failure ? analysis.failure->event() < trace.begin_event()
                                              : !LacksNoEvent(trace.coverage());
  if (ends_too_soon || catalog.HasGap(proto::Gap::POOL_UNSEEN) ||
      catalog.HasGap(proto::Gap::POOL_DETAILS) || catalog.HasGap(proto::Gap::HISTORY)) {
    return UnverifiedReason::kMissingEvents;
  }
  if (catalog.HasGap(proto::Gap::SETTINGS)) return UnverifiedReason::kSettingsChanged;
  return std::nullopt;
}

SimConfig Following(SimConfig config) {
  config.follows_record = true;
  return config;
}

void Weigh(const SimConfig& perturbation, const SimResult& perturbed, Prediction& prediction) {
  const auto [low, high] = std::minmax(perturbed.peak_reserved, prediction.result.peak_reserved);
  prediction.peak_spread = std::max(prediction.peak_spread, high - low);
  if (perturbed.succeeds() == prediction.result.succeeds()) return;
  prediction.unverified = perturbation.unknowns.keeps_inherited_layout
                              ? UnverifiedReason::kDroppedEvents
                              : UnverifiedReason::kTooClose;
}

}  // namespace

Predictor::Predictor(TraceReader& trace, const Analysis& analysis, const Variation& vary,
                     Device recorded_device)
    : trace_(trace),
      recorded_{.settings = SettingsOnRecord(trace.catalog())},
      unverified_(WhyTraceIsUnverified(trace, analysis)),
      traits_(analysis.traits),
      knows_device_(analysis.main_device && analysis.main_device->total_bytes) {
  hints_.is_overcommitted = recorded_device == Device::kOvercommitted;
  for (const DeviceSummary& device : analysis.devices) {
    if (hints_.is_overcommitted) break;
    const auto& sample = device.latest;
    hints_.reach[device.ordinal] =
        sample ? sample->free + sample->stats.driver + sample->stats.unbacked : device.total_bytes;
  }
  if (const auto& failure = analysis.failure) {
    hints_.target_failure = Event{.index = failure->event(),
                                  .device = static_cast<uint8_t>(failure->device.value_or(0))};
    const DeviceUsage& usage_then = DecisiveUsage(failure->state);
    if (!usage_then.listed.empty()) hints_.other_process = usage_then.listed.front().pid;
    const uint64_t size = failure->state.request;
    const TorchSettings& settings = recorded_.settings.torch;
    if (failure->state.refused_by_pool && failure->pool == proto::PYTORCH &&
        std::ranges::max(settings.divisions) > 1) {
      const auto sizes = std::views::iota(size / 2, size);
      const auto least = std::ranges::partition_point(
          sizes, [&](uint64_t each) { return settings.Rounded(each) < size; });
      if (least != sizes.end()) least_target_size_ = *least;
    }
  }
  const uint64_t total =
      analysis.main_device ? analysis.main_device->total_bytes.value_or(UINT64_MAX) : 0;
  margin_ = std::min(kLargestMargin, total / kMarginDivisor);
  recorded_.unknowns.descends = analysis.traits.addresses_descend;
  recorded_.settings.torch.expandable |= analysis.traits.maps_pages;
  vary ? ReproduceAndPredict(vary) : Reproduce(Run({{Following(recorded_)}}).front());
}

void Predictor::ReproduceAndPredict(const Variation& vary) {
  const SimConfig config = vary(recorded_);
  std::vector<SimConfig> configs = {Following(recorded_), config};
  // After a failure, most changes fail too, and their checks are other ones.
  const bool expects_success = !hints_.target_failure && !unverified_;
  if (expects_success) std::ranges::move(Perturbations(config, true), std::back_inserter(configs));
  const std::vector<SimResult> results = Run(configs);
  Reproduce(results[0]);
  if (!results[0].succeeds()) {
    of_variation_ = Predict({{vary(recorded_)}}).front();
  } else if (!expects_success || !results[1].succeeds() || WhyUnverified(config, results[1])) {
    of_variation_ = Check({&config, 1}, {&results[1], 1}).front();
  } else {
    of_variation_.result = results[1];
    for (size_t i = 2; i < results.size(); ++i) Weigh(configs[i], results[i], of_variation_);
  }
}

void Predictor::Reproduce(const SimResult& first_guess) {
  const auto went_further = [](const SimResult& a, const SimResult& b) {
    return std::pair(a.succeeds(), a.requests) > std::pair(b.succeeds(), b.requests);
  };
  const PoolTable& pool_table = trace_.catalog().pool_table();
  SimConfig best = Following(recorded_);
  reproduction_ = first_guess;
  while (!reproduction_.succeeds()) {
    const std::vector<SimConfig> configs =
        Alternatives(best, pool_table.pool(reproduction_.at.pool_index).framework);
    const std::vector<SimResult> results = Run(configs);
    const auto furthest = std::ranges::min_element(results, went_further);
    if (!went_further(*furthest, reproduction_)) break;
    reproduction_ = *furthest;
    best = configs[furthest - results.begin()];
  }
  recorded_ = std::move(best);
  recorded_.follows_record = false;
  if (!unverified_ && !reproduction_.succeeds()) unverified_ = UnverifiedReason::kNotReproduced;
  if (!unverified_ && (trace_.begin_event() != 0 || reproduction_.began_mid_run))
    unverified_ = UnverifiedReason::kDroppedEvents;
}

void Predictor::CheckFromWindow() {
  const std::optional<proto::Recurrences> dropped = RecurrencesBeforeWindow(trace_);
  // A job that asked how much was free may have sized its requests by the answer.
  checks_window_ = unverified_ == UnverifiedReason::kDroppedEvents && dropped &&
                   !std::ranges::contains(dropped->kind(), proto::FREE_ASKED);
  if (checks_window_) unverified_.reset();
}

std::vector<SimResult> Predictor::Run(std::span<const SimConfig> configs) const {
  return Simulate(trace_, hints_, configs);
}

SimConfig Predictor::WithInheritedLayout(SimConfig config) const {
  config.unknowns.keeps_inherited_layout = checks_window_;
  return config;
}

std::optional<UnverifiedReason> Predictor::WhyUnverified(const SimConfig& config,
                                                         const SimResult& result) const {
  if (unverified_) return unverified_;
  // A failure shows how much room there was on this device, but on no other.
  if (!knows_device_ && (config.capacity || !hints_.target_failure))
    return UnverifiedReason::kDeviceUnseen;
  if (config.settings.torch.expandable && !recorded_.settings.torch.expandable) {
    if (traits_.shares_memory) return UnverifiedReason::kSharesMemory;
    if (RanOnWindows(trace_.catalog())) return UnverifiedReason::kOnWindows;
  }
  if (result.saw_other_free_memory) return UnverifiedReason::kSizedFromFreeMemory;
  if (result.served_refused_request) return UnverifiedReason::kTookAnotherPath;
  return std::nullopt;
}

// Variants of `config` whose unknowns are set against the result that it gave.
std::vector<SimConfig> Predictor::Perturbations(const SimConfig& config, bool succeeded) const {
  SimConfig perturbed = config;
  perturbed.unknowns.descends = !config.unknowns.descends;
  perturbed.unknowns.frees_early = !config.unknowns.frees_early;
  perturbed.unknowns.empties_every_time = !config.unknowns.empties_every_time;
  perturbed.unknowns.extra_room = static_cast<int64_t>(margin_) * (succeeded ? -1 : 1);
  std::vector<SimConfig> perturbations = {perturbed};
  if (checks_window_) perturbations.push_back(WithInheritedLayout(config));
  if (traits_.defers_frees) {
    for (const int lag : {-1, 1, 2, 4, 16})
      perturbations.emplace_back(config).unknowns.stream_lag = lag;
  }
  if (least_target_size_) {
    for (const SimConfig& each : std::vector(perturbations))
      perturbations.emplace_back(each).unknowns.target_size = least_target_size_;
    perturbations.emplace_back(config).unknowns.target_size = least_target_size_;
  }
  return perturbations;
}

std::vector<Prediction> Predictor::Predict(std::span<const SimConfig> configs) const {
  return Check(configs, Run(configs));
}

std::vector<std::optional<bool>> Predictor::GoOn(std::span<const SimConfig> configs,
                                                 std::span<const Event> projected) const {
  TraceHints hints = hints_;
  hints.projected = projected;
  std::vector<SimConfig> all;
  std::vector<size_t> owners;
  for (size_t i = 0; i < configs.size(); ++i) {
    all.push_back(configs[i]);
    all.append_range(Perturbations(configs[i], true));
    owners.resize(all.size(), i);
  }
  std::vector<std::optional<bool>> goes_on(configs.size(), true);
  for (const auto [owner, config, result] :
       std::views::zip(owners, all, Simulate(trace_, hints, all))) {
    if (result.succeeds() || goes_on[owner] == false) continue;
    goes_on[owner] = config.unknowns.keeps_inherited_layout ? std::nullopt : std::optional(false);
  }
  return goes_on;
}

std::vector<Prediction> Predictor::Check(std::span<const SimConfig> configs,
                                         std::span<const SimResult> results) const {
  std::vector<Prediction> predictions;
  std::vector<SimConfig> checks;
  std::vector<size_t> checked;  // Which prediction each check is of.
  for (size_t i = 0; i < results.size(); ++i) {
    predictions.push_back({results[i], WhyUnverified(configs[i], results[i])});
    if (predictions[i].unverified) continue;
    std::ranges::move(Perturbations(configs[i], results[i].succeeds()), std::back_inserter(checks));
    checked.resize(checks.size(), i);
  }
  if (checks.empty()) return predictions;
  // No change can be said to cure a failure that the models' own device does not have.
  if (hints_.target_failure) checks.push_back(WithInheritedLayout(recorded_));

  const std::vector<SimResult> answers = Run(checks);
  for (size_t i = 0; i < checked.size(); ++i) {
    Prediction& prediction = predictions[checked[i]];
    Weigh(checks[i], answers[i], prediction);
    if (hints_.target_failure && answers.back().succeeds())
      prediction.unverified = UnverifiedReason::kNotReproduced;
  }
  return predictions;
}

std::optional<proto::Framework> ModelledFramework(const Analysis& analysis) {
  if (const auto& failure = analysis.failure; failure && failure->pool) {
    if (HasModel(*failure->pool)) return failure->pool;
    if (!failure->state.driver_refused) return std::nullopt;
  }
  if (!analysis.main_device) return std::nullopt;
  for (const PoolSummary& pool : analysis.main_device->pools) {
    if (HasModel(pool.framework)) return pool.framework;
  }
  return std::nullopt;
}

}  // namespace vramtrace
