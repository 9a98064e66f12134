#ifndef VRAMTRACE_TOOLS_REPLAY_PREDICTOR_H_
#define VRAMTRACE_TOOLS_REPLAY_PREDICTOR_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "tools/model/diagnosis.h"
#include "tools/model/replay_result.h"
#include "tools/replay/sim_config.h"
#include "tools/replay/workload.h"

namespace vramtrace {

// Answers what-if questions about one trace, and says when an answer cannot be trusted.
class Predictor {
 public:
  // Makes a simulation from the job as it ran.
  using Variation = std::function<SimConfig(const SimConfig& recorded)>;

  enum class Device : uint8_t { kAsSampled, kOvercommitted };

  // First finds the settings under which the models make every decision that was recorded. Its
  // first guess at those is mostly right, so the same pass can try and check one variation.
  Predictor(TraceReader& trace, const Analysis& analysis, const Variation& vary = nullptr,
            Device recorded_device = Device::kAsSampled);

  const Prediction& of_variation() const { return of_variation_; }

  // The job as it ran, to vary.
  const SimConfig& recorded() const { return recorded_; }
  // Of the models held against the trace: it fits, or diverges.
  const SimResult& reproduction() const { return reproduction_; }

  // What applies to every prediction.
  std::optional<UnverifiedReason> unverified() const { return unverified_; }
  // Whether predictions say anything, checked or not.
  bool is_informative() const {
    return !unverified_ || unverified_ == UnverifiedReason::kDroppedEvents;
  }

  // Where events were dropped, has predictions checked from the start of the window, in the layout
  // that was recorded there too. That suits a fix, which claims no peak and no other device.
  void CheckFromWindow();

  std::vector<Prediction> Predict(std::span<const SimConfig> configs) const;
  // Whether each gets through `projected` too, whatever the unknowns; see TraceHints. Nothing where
  // that depends on dropped events.
  std::vector<std::optional<bool>> GoOn(std::span<const SimConfig> configs,
                                        std::span<const Event> projected) const;
  // As Predict, without the checks.
  std::vector<SimResult> Run(std::span<const SimConfig> configs) const;

 private:
  void Reproduce(const SimResult& first_guess);
  void ReproduceAndPredict(const Variation& vary);
  std::vector<SimConfig> Perturbations(const SimConfig& config, bool succeeded) const;
  std::vector<Prediction> Check(std::span<const SimConfig> configs,
                                std::span<const SimResult> results) const;
  SimConfig WithInheritedLayout(SimConfig config) const;
  std::optional<UnverifiedReason> WhyUnverified(const SimConfig& config,
                                                const SimResult& result) const;

  TraceReader& trace_;
  TraceHints hints_;
  SimConfig recorded_;
  SimResult reproduction_;
  Prediction of_variation_;
  std::optional<UnverifiedReason> unverified_;
  WorkloadTraits traits_;
  bool knows_device_;
  bool checks_window_ = false;
  uint64_t margin_ = 0;
  std::optional<uint64_t> least_target_size_;  // Where divisions hide the true one.
};

// The framework whose settings matter most: the one at fault, else that of the largest pool.
std::optional<proto::Framework> ModelledFramework(const Analysis& analysis);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_REPLAY_PREDICTOR_H_
