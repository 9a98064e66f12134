#include "tools/replay/predictor.h"

#include <algorithm>
#include <ranges>

#include "tools/diagnose/causes.h"
#include "tools/allocators/frameworks.h"
#include "tools/replay/simulation.h"

namespace vramtrace {
namespace {

// How far a device's room may differ from one run to the next, as modules load lazily.
constexpr uint64_t kLargestMargin = 32 * kMiB;
constexpr uint64_t kMarginDivisor = 256;

Settings SettingsOnRecord(const Catalog& catalog) {
  Settings settings;
  // An option that we do not know shows itself if it moves a block.
  settings.torch.Read(TorchOptions(catalog.process())).IgnoreError();
  settings.torch.ties_go_to_older_segment = IsAtLeast(catalog, proto::PYTORCH, {2, 13});
  settings.tensorflow.collects = true;
  settings.jax.partitions = IsAtLeast(catalog, proto::JAX, {0, 11});
  return settings;
}

// A job can set some things by calls that leave no event, and builds differ from their versions.
std::vector<Trial> Alternatives(const Trial& trial, proto::Framework framework) {
  std::vector<Trial> trials = {trial};
  const auto vary = [&trials](auto member) {
    for (Trial other : std::vector(trials)) {
      bool& choice = member(other);
      choice = !choice;
      trials.push_back(other);
    }
  };
  if (framework == proto::PYTORCH) {
    vary([](Trial& each) -> bool& { return each.settings.torch.ties_go_to_older_segment; });
    vary([](Trial& each) -> bool& { return each.frees_early; });
  } else if (framework == proto::JAX) {
    vary([](Trial& each) -> bool& { return each.settings.jax.grows; });
    vary([](Trial& each) -> bool& { return each.settings.jax.carves_exactly; });
    vary([](Trial& each) -> bool& { return each.settings.jax.partitions; });
  } else {
    vary([](Trial& each) -> bool& { return each.settings.tensorflow.grows; });
    vary([](Trial& each) -> bool& { return each.settings.tensorflow.collects; });
  }
  return trials;
}

// Only a snapshot can come from there.
bool RanOnWindows(const Catalog& catalog) {
  return std::ranges::any_of(
      catalog.frames(), [](const proto::Frame& frame) { return frame.file().find(":/") == 1; });
}

std::optional<Doubt> DoubtAboutTrace(const TraceReader& trace, const Diagnosis& diagnosis) {
  const Catalog& catalog = trace.catalog();

  const Coverage coverage = trace.coverage();
  const bool is_whole = coverage == Coverage::kFinished || coverage == Coverage::kStillRunning ||
                        coverage == Coverage::kUnfinished;
  const bool ends_too_soon =
      diagnosis.failure ? diagnosis.failure->at.event < trace.begin_event() : !is_whole;
  if (ends_too_soon || catalog.HasGap(proto::Gap::POOL_UNSEEN) ||
      catalog.HasGap(proto::Gap::POOL_DETAILS) || catalog.HasGap(proto::Gap::HISTORY)) {
    return Doubt::kMissingEvents;
  }
  if (catalog.HasGap(proto::Gap::SETTINGS)) return Doubt::kSettingsChanged;
  return std::nullopt;
}

Trial Following(Trial trial) {
  trial.follows_record = true;
  return trial;
}

void Weigh(const TrialResult& contrary, Prediction& prediction) {
  const auto [low, high] = std::minmax(contrary.peak_reserved, prediction.result.peak_reserved);
  prediction.peak_spread = std::max(prediction.peak_spread, high - low);
  if (contrary.succeeds() != prediction.result.succeeds()) prediction.doubt = Doubt::kTooClose;
}

}  // namespace

Predictor::Predictor(TraceReader& trace, const Diagnosis& diagnosis, const Variation& vary)
    : trace_(trace),
      recorded_{.settings = SettingsOnRecord(trace.catalog())},
      doubt_(DoubtAboutTrace(trace, diagnosis)),
      habits_(diagnosis.habits),
      knows_device_(diagnosis.peak && diagnosis.peak->total_bytes) {
  for (const DeviceSummary& device : diagnosis.devices) {
    const auto& sample = device.latest;
    known_.reach[device.ordinal] =
        sample ? sample->free + sample->figures.driver + sample->figures.unbacked
               : device.total_bytes;
  }
  if (const auto& failure = diagnosis.failure) {
    known_.goal =
        Event{.index = failure->at.event, .device = static_cast<uint8_t>(failure->device)};
    const Occupancy& crowding = CrowdingOf(failure->evidence);
    if (!crowding.listed.empty()) known_.neighbour = crowding.listed.front().pid;
    const uint64_t size = failure->evidence.request;
    const TorchSettings& settings = recorded_.settings.torch;
    if (failure->evidence.refused_by_pool && failure->pool == proto::PYTORCH &&
        std::ranges::max(settings.divisions) > 1) {
      const auto sizes = std::views::iota(size / 2, size);
      const auto least = std::ranges::partition_point(
          sizes, [&](uint64_t each) { return settings.Rounded(each) < size; });
      if (least != sizes.end()) least_goal_size_ = *least;
    }
  }
  const uint64_t total = diagnosis.peak ? diagnosis.peak->total_bytes.value_or(UINT64_MAX) : 0;
  margin_ = std::min(kLargestMargin, total / kMarginDivisor);
  recorded_.descends = diagnosis.habits.addresses_descend;
  recorded_.settings.torch.expandable |= diagnosis.habits.maps_pages;
  vary ? ReproduceAndPredict(vary) : Reproduce(Run({{Following(recorded_)}}).front());
}

void Predictor::ReproduceAndPredict(const Variation& vary) {
  const Trial trial = vary(recorded_);
  std::vector<Trial> trials = {Following(recorded_), trial};
  // After a failure, most changes fail too, and their checks are other ones.
  const bool expects_success = !known_.goal && !doubt_;
  if (expects_success) std::ranges::move(Contraries(trial, true), std::back_inserter(trials));
  const std::vector<TrialResult> results = Run(trials);
  Reproduce(results[0]);
  if (!results[0].succeeds()) {
    of_variation_ = Predict({{vary(recorded_)}}).front();
  } else if (!expects_success || !results[1].succeeds() || DoubtAbout(trial, results[1])) {
    of_variation_ = Check({&trial, 1}, {&results[1], 1}).front();
  } else {
    of_variation_.result = results[1];
    for (const TrialResult& contrary : results | std::views::drop(2))
      Weigh(contrary, of_variation_);
  }
}

void Predictor::Reproduce(const TrialResult& first_guess) {
  const auto went_further = [](const TrialResult& a, const TrialResult& b) {
    return std::pair(a.succeeds(), a.requests) > std::pair(b.succeeds(), b.requests);
  };
  const Books& books = trace_.catalog().books();
  Trial best = Following(recorded_);
  reproduction_ = first_guess;
  while (!reproduction_.succeeds()) {
    const std::vector<Trial> trials =
        Alternatives(best, books.pool(reproduction_.at.book).framework);
    const std::vector<TrialResult> results = Run(trials);
    const auto furthest = std::ranges::min_element(results, went_further);
    if (!went_further(*furthest, reproduction_)) break;
    reproduction_ = *furthest;
    best = trials[furthest - results.begin()];
  }
  recorded_ = std::move(best);
  recorded_.follows_record = false;
  if (!doubt_ && !reproduction_.succeeds()) doubt_ = Doubt::kNotReproduced;
  if (!doubt_ && (trace_.begin_event() != 0 || reproduction_.began_mid_run))
    doubt_ = Doubt::kDroppedEvents;
}

std::vector<TrialResult> Predictor::Run(std::span<const Trial> trials) const {
  return Simulate(trace_, known_, trials);
}

std::optional<Doubt> Predictor::DoubtAbout(const Trial& trial, const TrialResult& result) const {
  if (doubt_) return doubt_;
  // A failure shows how much room there was on this device, but on no other.
  if (!knows_device_ && (trial.capacity || !known_.goal)) return Doubt::kDeviceUnseen;
  if (trial.settings.torch.expandable && !recorded_.settings.torch.expandable) {
    if (habits_.shares_memory) return Doubt::kSharesMemory;
    if (RanOnWindows(trace_.catalog())) return Doubt::kOnWindows;
  }
  if (result.saw_other_free_memory) return Doubt::kSizedFromFreeMemory;
  if (result.served_refused_request) return Doubt::kTookAnotherPath;
  return std::nullopt;
}

// The same trial with what is unsettled turned against its answer.
std::vector<Trial> Predictor::Contraries(const Trial& trial, bool succeeded) const {
  Trial contrary = trial;
  contrary.descends = !trial.descends;
  contrary.frees_early = !trial.frees_early;
  contrary.empties_every_time = !trial.empties_every_time;
  contrary.extra_room = static_cast<int64_t>(margin_) * (succeeded ? -1 : 1);
  std::vector<Trial> contraries = {contrary};
  if (habits_.defers_frees) {
    for (const int lag : {-1, 1, 2, 4, 16}) contraries.emplace_back(trial).stream_lag = lag;
  }
  if (least_goal_size_) {
    for (const Trial& each : std::vector(contraries))
      contraries.emplace_back(each).goal_size = least_goal_size_;
    contraries.emplace_back(trial).goal_size = least_goal_size_;
  }
  return contraries;
}

std::vector<Prediction> Predictor::Predict(std::span<const Trial> trials) const {
  return Check(trials, Run(trials));
}

std::vector<Prediction> Predictor::Check(std::span<const Trial> trials,
                                         std::span<const TrialResult> results) const {
  std::vector<Prediction> predictions;
  std::vector<Trial> checks;
  std::vector<size_t> checked;  // Which prediction each check is of.
  for (size_t i = 0; i < results.size(); ++i) {
    predictions.push_back({results[i], DoubtAbout(trials[i], results[i])});
    if (predictions[i].doubt) continue;
    std::ranges::move(Contraries(trials[i], results[i].succeeds()), std::back_inserter(checks));
    checked.resize(checks.size(), i);
  }
  if (checks.empty()) return predictions;
  // No change can be said to cure a failure that the models' own device does not have.
  if (known_.goal) checks.push_back(recorded_);

  const std::vector<TrialResult> answers = Run(checks);
  for (size_t i = 0; i < checked.size(); ++i) {
    Prediction& prediction = predictions[checked[i]];
    Weigh(answers[i], prediction);
    if (known_.goal && answers.back().succeeds()) prediction.doubt = Doubt::kNotReproduced;
  }
  return predictions;
}

std::optional<proto::Framework> ModelledFramework(const Diagnosis& diagnosis) {
  if (const auto& failure = diagnosis.failure; failure && failure->pool) {
    if (HasModel(*failure->pool)) return failure->pool;
    if (!failure->evidence.driver_refused) return std::nullopt;
  }
  if (!diagnosis.peak) return std::nullopt;
  for (const PoolSummary& pool : diagnosis.peak->pools) {
    if (HasModel(pool.framework)) return pool.framework;
  }
  return std::nullopt;
}

}  // namespace vramtrace
