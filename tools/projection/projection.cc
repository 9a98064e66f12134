#include "tools/projection/projection.h"

#include <algorithm>
#include <ranges>

#include "tools/allocators/torch_settings.h"
#include "tools/analysis/holders.h"
#include "tools/model/code_kind.h"

namespace vramtrace {
namespace {

// The loss keeps its log-probabilities, and backward makes two more of their size. Transformers
// does that in float32, and lets go of the logits. A loop of the job's own usually keeps them.
double BytesPerLogit(const StepModel& step, const LibraryOptions& options, const Failure& failure) {
  // TRL and Liger replace the model's forward with one that makes a few logits at a time.
  if (std::ranges::any_of(failure.site.stack, [](const ResolvedFrame& place) {
        return ContainsAny(place.frame.function(), {"fused_lm_head", "chunked_ce", "lce_forward"});
      })) {
    return 0;
  }
  const double own = step.pass.has_half_precision ? 2 : 4;
  if (!step.trains) return failure.activity == Activity::kGeneration ? 0 : own;
  if (options.Has("TrainingArguments.class")) return 12;
  return options.Has("PreTrainedModel.class") || step.pass.weight_copies != 0 ? 12 + own : 4 * own;
}

class Projector {
 public:
  Projector(TraceReader& trace, const Analysis& analysis, const Failure& failure,
            Projection& projection)
      : catalog_(trace.catalog()),
        analysis_(analysis),
        failure_(failure),
        live_(failure.categories.value_or(CategoryTotals())),
        stages_(catalog_),
        stage_(stages_.Of(failure.site.id)),
        history_(ReadHistory(trace, failure)),
        projection_(projection) {
    if (const Catalog::Walk* walk = FirstWalkAfter(catalog_, failure.event())) {
      parts_ = walk->parts;
      projection.options = LibraryOptions(walk->options);
    }
  }

  void Run() {
    if (stage_ == TrainingStage::kMakingParameters) return CountUnmovedParameters();
    std::vector<size_t> passes = FindPasses(history_, catalog_, stages_);
    std::optional<Continuation> continuation =
        ContinueAsEarlierStep(history_, passes.empty() ? StepsOfLoop() : passes, catalog_, stages_);
    if (continuation) passes = FindPasses(history_, catalog_, stages_);
    ModelStep(passes);

    Needs& needs = projection_.needs;
    uint64_t peak = history_.PeakFrom(0);
    if (continuation) {
      needs.basis = Needs::kEarlierStep;
      projection_.growth = std::move(continuation->growth);
      needs.keeps_growing = std::ranges::fold_left(projection_.growth | std::views::values,
                                                   uint64_t{0}, std::plus()) > peak / kNoGrowth;
    }
    if (projection_.step) peak = PeakOfModel(*projection_.step, continuation.has_value(), peak);
    if (needs.basis == Needs::kRequest) return;
    needs.likely = std::max(peak, needs.at_least) + needs.beside_pool;
    if (needs.basis == Needs::kEarlierStep) projection_.events = EventsFromFailure();
  }

 private:
  static constexpr uint64_t kNoGrowth = 10'000;

  // A loop that frees nothing is building something, and may end at any point.
  std::vector<size_t> StepsOfLoop() const {
    const std::vector<Step>& steps = analysis_.trends.steps;
    std::vector<size_t> entries;
    if (!failure_.loop_step || steps.size() < 2 || !steps[steps.size() - 2].frees ||
        steps.back().number - steps.front().number + 1 != steps.size()) {
      return entries;
    }
    for (const Step& step : steps) {
      const auto entry =
          std::ranges::lower_bound(history_.entries, step.start.event, {}, &History::Entry::event);
      if (entry != history_.entries.end() && entry->event == step.start.event)
        entries.push_back(entry - history_.entries.begin());
    }
    return entries;
  }

  // All of a model is to go where its first part went.
  void CountUnmovedParameters() {
    if (std::ranges::none_of(failure_.site.stack, [](const ResolvedFrame& place) {
          return FunctionOf(place.frame) == "_apply";
        })) {
      return;
    }
    for (const proto::ModelPart& part : parts_) {
      const auto model =
          part.parent() == 0 ? ModelLayout::Around(part.name(), parts_) : std::nullopt;
      if (!model || model->bytes_off_device == 0 || model->bytes_off_device == model->bytes)
        continue;
      Needs& needs = projection_.needs;
      needs.basis = Needs::kLayers;
      needs.categories[Category::kParameters] = model->bytes;
      needs.likely = std::max(needs.at_least, failure_.state.stats.live + model->bytes_off_device) +
                     needs.beside_pool;
      needs.keeps_growing = true;
      return;
    }
  }

  // Of those that the pass went through, the one with the most to train.
  std::optional<ModelLayout> MainModel(size_t begin, size_t end) const {
    std::vector<ModelLayout> models;
    std::vector<std::string_view> strangers;
    for (size_t entry = begin; entry < end; ++entry) {
      if (history_.entries[entry].type != History::Entry::kAlloc) continue;
      const auto name = catalog_.module(catalog_.origin(history_.BlockAt(entry).origin).module());
      const auto has_it = [name](const ModelLayout& each) {
        return each.PartNamed(name) != nullptr;
      };
      if (name.empty() || std::ranges::any_of(models, has_it) ||
          std::ranges::contains(strangers, name))
        continue;
      if (auto model = ModelLayout::Around(name, parts_)) {
        models.push_back(*std::move(model));
      } else {
        strangers.push_back(name);
      }
    }
    if (models.empty()) return std::nullopt;
    return std::ranges::max(models, {}, [](const ModelLayout& each) {
      return std::pair(each.trainable_bytes, each.bytes);
    });
  }

  bool HasBackward(size_t begin, size_t end) const {
    return std::ranges::contains(std::span(history_.entries).subspan(begin, end - begin),
                                 History::Entry::kBackward, &History::Entry::type);
  }

  void ModelStep(std::span<const size_t> passes) {
    const auto next = std::ranges::upper_bound(passes, history_.failure);
    if (next == passes.begin()) return;
    const size_t begin = *std::prev(next);
    const size_t end = next != passes.end() ? *next : history_.entries.size();
    const bool is_elsewhere =
        stage_ == TrainingStage::kOther || stage_ == TrainingStage::kLoadingCheckpoint;
    // A loss of the job's own comes after the last module, and before backward.
    if (is_elsewhere && next == passes.end() &&
        (HasBackward(begin, end) || live_[Category::kActivations] < SumOf(live_) / 10)) {
      return;
    }
    std::optional<ModelLayout> model = MainModel(begin, end);
    if (!model || model->layers.empty()) return;

    const LibraryOptions& options = projection_.options;
    // A reference model runs without gradients, within a step of training.
    const bool is_in_training =
        options.Has("Optimizer.class") && failure_.activity == Activity::kUnknown &&
        live_[Category::kActivations] != 0 && analysis_.traits.backward_passes == 0 &&
        options.Has("TrainingArguments.class");
    const bool trains = HasBackward(begin, end) || !failure_.grad_disabled || is_in_training;
    const Pass pass{history_, begin, end, trains};
    StepModel step{.pass = MeasurePass(pass, *model, Scores::kCounted, catalog_, stages_),
                   .fused_pass = MeasurePass(pass, *model, Scores::kLeftOut, catalog_, stages_),
                   .trains = trains};
    AddLastingMemory(*model, step);
    const bool is_pass_whole =
        next != passes.end() || failure_.activity == Activity::kOptimizerStep;
    if (!is_pass_whole) step.bytes_per_logit = BytesPerLogit(step, options, failure_);
    if (failure_.activity == Activity::kGeneration)
      step.final_tokens = static_cast<double>(options.Number("MaxLengthCriteria.max_length"));
    Correct(step);
    projection_.model = std::move(model);
    projection_.step = step;
  }

  double Live(Category category) const { return static_cast<double>(live_[category]); }

  void AddLastingMemory(const ModelLayout& model, StepModel& step) {
    const LibraryOptions& options = projection_.options;
    const bool is_making_state =
        stage_ == TrainingStage::kMakingState ||
        (stage_ == TrainingStage::kOptimizer && analysis_.traits.backward_passes <= 1);
    step.parameters = Live(Category::kParameters);
    step.state = is_making_state ? 0 : Live(Category::kOptimizerState);
    step.rest = std::max(0.0, step.pass.older - step.parameters - step.state);
    if (!step.trains) {
      // In a step of decoding, the layers not yet reached still have their older cache.
      if (step.pass.cache_per_token != 0)
        step.rest = std::max(0.0, step.rest - Live(Category::kKvCache));
      return;
    }
    // A rank may have only a shard of each parameter.
    const double share =
        std::min(1.0, step.parameters / static_cast<double>(std::max<uint64_t>(1, model.bytes)));
    step.gradients =
        std::max(Live(Category::kGradients), share * static_cast<double>(model.trainable_bytes));
    step.largest_gradient = static_cast<double>(model.largest_trainable);
    step.optimizer = SizesOfOptimizer(options, model.element_bytes);
    if (step.state == 0) step.state = step.optimizer.state * step.gradients;
    const bool keeps_gradients =
        Live(Category::kGradients) != 0 && step.rest > 0.9 * step.gradients;
    if (keeps_gradients) step.rest = std::max(0.0, step.rest - step.gradients);
    step.accumulates = keeps_gradients ||
                       options.Number("TrainingArguments.gradient_accumulation_steps") > 1 ||
                       options.Number("Trainer.accumulate_grad_batches") > 1;
    has_seen_gradients_kept_ = keeps_gradients;
  }

  // What was seen of the pass, on top of all that lasts.
  uint64_t SeenPeak(const StepModel& step) const {
    const double kept = has_seen_gradients_kept_ ? step.gradients : 0;
    return static_cast<uint64_t>(step.parameters + step.state + step.rest + kept + step.pass.peak);
  }

  void Correct(StepModel& step) const {
    constexpr double kMostCorrection = 3;
    constexpr double kIncrement = 0.05;
    while (step.correction < kMostCorrection && SumOf(step.Peak()) < SeenPeak(step))
      step.correction += kIncrement;
  }

  // `seen` is the peak of the history, with what an earlier step adds to it.
  uint64_t PeakOfModel(const StepModel& step, bool has_earlier_step, uint64_t seen) {
    Needs& needs = projection_.needs;
    const bool lacks_state = step.state != 0 && live_[Category::kOptimizerState] == 0;
    const bool has_tokens_to_come =
        step.final_tokens > static_cast<double>(step.pass.cached_tokens);
    // The first micro-batch of each optimizer step has no gradients beside it.
    const bool lacks_gradients = step.accumulates && !has_seen_gradients_kept_;
    if (has_earlier_step && !lacks_state && !lacks_gradients && !has_tokens_to_come) return seen;
    needs.basis = has_tokens_to_come ? Needs::kCache : Needs::kLayers;
    needs.categories = step.Peak();
    return std::max(seen, SumOf(needs.categories));
  }

  std::vector<Event> EventsFromFailure() const {
    std::vector<Event> events;
    for (size_t entry = history_.failure; entry < history_.entries.size(); ++entry) {
      const History::Entry::Type type = history_.entries[entry].type;
      if (type == History::Entry::kBackward) continue;
      Event& event = events.emplace_back(history_.BlockAt(entry));
      event.kind = type == History::Entry::kAlloc ? proto::ALLOC : proto::FREE;
      event.index = failure_.event() + events.size() - 1;
    }
    return events;
  }

  const Catalog& catalog_;
  const Analysis& analysis_;
  const Failure& failure_;
  CategoryTotals live_;
  StageClassifier stages_;
  TrainingStage stage_;
  History history_;
  std::span<const proto::ModelPart> parts_;
  Projection& projection_;
  bool has_seen_gradients_kept_ = false;
};

}  // namespace

std::optional<Projection> Project(TraceReader& trace, const Analysis& analysis) {
  // Beyond this, a request is a wrapped negative number or a like mistake.
  constexpr uint64_t kLargestRequest = uint64_t{1} << 50;
  if (!analysis.failure) return std::nullopt;
  const Failure& failure = *analysis.failure;
  const FailureState& state = failure.state;
  if (!failure.requested || state.memory != proto::ON_DEVICE || state.wanted_addresses ||
      state.request > kLargestRequest) {
    return std::nullopt;
  }
  // PyTorch reports a refused size rounded up, by as much as a half if it is told to.
  const bool is_rounded =
      state.refused_by_pool && failure.pool == proto::PYTORCH &&
      TorchOptions(analysis.process).Get("roundup_power2_divisions").has_value();
  const uint64_t request = is_rounded ? state.request / 2 : SaturatingSub(state.request, 2 * kMiB);
  const MemoryStats& stats = state.stats;
  const uint64_t live = stats.reserved != 0 ? stats.live - stats.awaiting_stream
                                            : stats.driver - stats.driver_rounding;
  const uint64_t context =
      std::min(state.unattributed().value_or(0), LargestContext(state.total.value_or(0)));
  const uint64_t idle_elsewhere = SaturatingSub(state.device.cached(), stats.cached());
  Projection projection{
      .needs = {.at_least = live + request,
                .beside_pool =
                    context + state.idle_in_graphs +
                    (stats.reserved != 0 ? SaturatingSub(stats.outside_pools(), idle_elsewhere)
                                         : stats.driver_rounding)},
      .options = LibraryOptions()};
  const bool is_followed = state.refused_by_pool && failure.event() >= trace.begin_event() &&
                           failure.source.pool == failure.source.event.pool_index &&
                           !trace.catalog().HasGap(proto::Gap::SNAPSHOT);
  if (is_followed) Projector(trace, analysis, failure, projection).Run();
  return projection;
}

}  // namespace vramtrace
