#include "tools/analysis/training_stages.h"

#include <iterator>

#include "tools/model/code_kind.h"

namespace vramtrace {
namespace {

bool IsModuleCall(const proto::Frame* frame) {
  return FunctionOf(*frame) == "_call_impl" && frame->file().ends_with("nn/modules/module.py");
}

// A constructor builds a model's layers one by one, and JAX maps a function over a tree's leaves.
bool GoesOverLayers(const proto::Frame& frame) {
  return FunctionOf(frame) == "__init__" || frame.file().ends_with("jax/_src/tree_util.py");
}

// An optimizer's step may call back into the job, as it always does under Lightning.
bool IsClosure(const proto::Frame& frame) { return FunctionOf(frame).ends_with("closure"); }

std::optional<TrainingStage> StageShownBy(const proto::Frame& frame,
                                          const proto::Frame& innermost) {
  const std::string_view file = frame.file();
  const std::string_view function = FunctionOf(frame);
  if (ContainsAny(file, {"torch/optim/"})) {
    const bool makes_state = function == "_init_group" || function == "__init__" ||
                             function == "load_state_dict" ||
                             ContainsAny(innermost.source(), {"state[", "buf"});
    return makes_state ? TrainingStage::kMakingState : TrainingStage::kOptimizer;
  }
  if (ContainsAny(file, {"torch/nn/utils/clip_grad", "torch/amp/grad_scaler"})) {
    return TrainingStage::kOptimizer;
  }
  if (file.ends_with("torch/nn/parallel/distributed.py") && function == "_ddp_init_helper") {
    return TrainingStage::kMakingBuckets;
  }
  if ((ContainsAny(file, {"torch/nn/modules/"}) &&
       (function == "__init__" || function == "_apply")) ||
      ContainsAny(file, {"torch/nn/parameter.py", "transformers/core_model_loading.py"}) ||
      function == "from_pretrained" || function == "set_module_tensor_to_device") {
    return TrainingStage::kMakingParameters;
  }
  if (ContainsAny(file, {"torch/serialization.py", "safetensors/torch.py"})) {
    return TrainingStage::kLoadingCheckpoint;
  }
  if (IsModuleCall(&frame) || file.ends_with("torch/nn/functional.py"))
    return TrainingStage::kForward;
  // A snapshot has no autograd nodes, but may have the engine's own frames.
  if (function == "_engine_run_backward" ||
      ContainsAny(frame.function(), {"torch::autograd::Engine"})) {
    return TrainingStage::kBackward;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Activity> ActivityShownBy(const proto::Frame& frame) {
  const std::string_view file = frame.file();
  if (file.ends_with("transformers/generation/utils.py")) return Activity::kGeneration;
  const bool evaluates =
      file.ends_with("loops/evaluation_loop.py") ||
      (file.ends_with("transformers/trainer.py") && FunctionOf(frame) == "evaluation_loop");
  return evaluates ? std::optional(Activity::kEvaluation) : std::nullopt;
}

StageClassifier::StageClassifier(const Catalog& catalog)
    : catalog_(catalog), digests_(catalog.stack_count()), stages_(catalog.stack_count()) {
  std::vector<Digest> alone;  // By frame.
  for (const proto::Frame& frame : catalog.frames()) {
    if (frame.forward() != 0) forwards_.insert(frame.forward());
    // `with torch.device(...)` puts a frame under every call.
    const bool is_code =
        frame.operation().empty() && !frame.file().ends_with("torch/utils/_device.py");
    alone.push_back({is_code ? &frame : nullptr,
                     is_code && StageShownBy(frame, frame) ? &frame : nullptr, frame.in_backward(),
                     IsModuleCall(&frame) || GoesOverLayers(frame)});
  }
  for (StackId stack = 1; stack < digests_.size(); ++stack) {
    const Digest& own = alone[std::distance(catalog.frames().data(), &catalog.InnermostOf(stack))];
    const Digest& rest = digests_[catalog.CallerOf(stack)];
    const bool is_closure = own.innermost != nullptr && IsClosure(*own.innermost);
    digests_[stack] = {own.innermost != nullptr ? own.innermost : rest.innermost,
                       own.telling != nullptr || is_closure ? own.telling : rest.telling,
                       own.is_in_backward || rest.is_in_backward,
                       own.is_in_module || rest.is_in_module};
  }
}

TrainingStage StageClassifier::Of(StackId stack) {
  std::optional<TrainingStage>& phase = stages_[stack];
  if (!phase) phase = Judge(stack);
  return *phase;
}

Activity StageClassifier::ActivityOf(StackId stack) {
  const TrainingStage stage = Of(stack);
  if (stage == TrainingStage::kOptimizer || stage == TrainingStage::kMakingState) {
    return Activity::kOptimizerStep;
  }
  if (digests_[stack].is_in_backward) return Activity::kBackward;
  Activity activity = Activity::kUnknown;
  for (const proto::Frame* frame : catalog_.Frames(stack)) {
    activity = ActivityShownBy(*frame).value_or(activity);
  }
  return activity;
}

TrainingStage StageClassifier::Judge(StackId stack) const {
  if (stack == 0) return TrainingStage::kOther;
  const auto [innermost, telling, in_backward, in_module] = digests_[stack];
  const bool makes_parameter =
      innermost != nullptr && !ContainsAny(innermost->file(), {"torch/optim/"}) &&
      ContainsAny(innermost->source(), {"Parameter(", "register_buffer(", "requires_grad=True"});
  if (makes_parameter || (innermost != nullptr && telling != nullptr)) {
    const TrainingStage phase =
        makes_parameter ? TrainingStage::kMakingParameters
                        : StageShownBy(*telling, *innermost).value_or(TrainingStage::kOther);
    // A checkpointed module runs forward again inside the backward pass.
    return in_backward && phase != TrainingStage::kForward ? TrainingStage::kBackward : phase;
  }
  if (in_backward) return TrainingStage::kBackward;
  return LedToBackward(stack) ? TrainingStage::kForward : TrainingStage::kOther;
}

}  // namespace vramtrace
