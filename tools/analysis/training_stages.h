#ifndef VRAMTRACE_TOOLS_ANALYSIS_TRAINING_STAGES_H_
#define VRAMTRACE_TOOLS_ANALYSIS_TRAINING_STAGES_H_

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "tools/model/failure.h"
#include "trace_format/read/catalog.h"

namespace vramtrace {

// What PyTorch was doing when it asked for a block.
enum class TrainingStage : uint8_t {
  kOther,
  kMakingParameters,
  kMakingBuckets,  // For the gradients that ranks exchange.
  kLoadingCheckpoint,
  kForward,
  kBackward,
  kOptimizer,
  kMakingState,  // The optimizer's.
};

// For the loops of Transformers and Lightning that generate or evaluate.
std::optional<Activity> ActivityShownBy(const proto::Frame& frame);

// Judges by the stack alone.
class StageClassifier {
 public:
  explicit StageClassifier(const Catalog& catalog);

  TrainingStage Of(StackId stack);
  Activity ActivityOf(StackId stack);
  // Whether the stack made an autograd node that a backward pass later ran.
  bool LedToBackward(StackId stack) const { return forwards_.contains(stack); }
  // Whether it recurs for each layer: in a module's call, a constructor or a map over a tree.
  bool IsInModule(StackId stack) const { return digests_[stack].is_in_module; }
  bool IsInBackward(StackId stack) const { return digests_[stack].is_in_backward; }

 private:
  // What a whole stack shows. Each follows from its caller's, so depth costs nothing.
  struct Digest {
    const proto::Frame* innermost = nullptr;  // Of code.
    const proto::Frame* telling = nullptr;    // The innermost that shows a phase by itself.
    bool is_in_backward = false;
    bool is_in_module = false;
  };

  TrainingStage Judge(StackId stack) const;

  const Catalog& catalog_;
  absl::flat_hash_set<StackId> forwards_;
  std::vector<Digest> digests_;
  std::vector<std::optional<TrainingStage>> stages_;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ANALYSIS_TRAINING_STAGES_H_
