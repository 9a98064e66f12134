#include "tools/analysis/categories.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

namespace vramtrace {
namespace {

// PyTorch gives cuBLAS one for each thread and stream. Only this size is unlike any tensor's.
constexpr uint64_t kCublasWorkspace = 8519680;
constexpr std::array kOtherWorkspaces = {32 * kMiB, kMiB};

bool IsOfOptimizer(Phase phase) {
  return phase == Phase::kOptimizer || phase == Phase::kMakingState;
}

// A block that is older than one from another phase has outlived its own.
class Categoriser {
 public:
  Categoriser(std::span<const Event* const> blocks, Phase now, Phases& phases) : phases_(phases) {
    for (const Event* block : blocks) {
      const Phase phase = phases.Of(*block);
      Note(phase, block->index);
      if (phase == Phase::kMakingParameters) ++without_gradient_[block->size];
    }
    Note(now, UINT64_MAX);
  }

  // Blocks come oldest first.
  Category Of(const Event& block) {
    const Phase phase = phases_.Of(block);
    if (block.size == kCublasWorkspace) return Category::kWorkspaces;
    switch (phase) {
      case Phase::kMakingParameters:
        return Category::kParameters;
      case Phase::kMakingBuckets:
        return Category::kGradients;
      case Phase::kMakingState:
        return Category::kOptimizerState;
      case Phase::kOptimizer:
        return block.index < newest_but_optimizer_ ? Category::kOptimizerState
                                                   : Category::kTemporaries;
      case Phase::kForward:
        return block.index < newest_update_ && IsWorkspace(block, phase) ? Category::kWorkspaces
                                                                         : Category::kActivations;
      case Phase::kBackward:
        return OfBackward(block);
      case Phase::kLoadingCheckpoint:
      case Phase::kOther:
        break;
    }
    return Category::kUnknown;
  }

 private:
  void Note(Phase phase, uint64_t index) {
    const auto raise = [index](uint64_t& newest) { newest = std::max(newest, index); };
    if (!IsOfOptimizer(phase)) raise(newest_but_optimizer_);
    if (phase != Phase::kBackward && phase != Phase::kForward) raise(newest_outside_passes_);
    if (IsOfOptimizer(phase) || phase == Phase::kBackward) raise(newest_update_);
  }

  bool IsWorkspace(const Event& block, Phase phase) {
    return std::ranges::count(kOtherWorkspaces, block.size) != 0 &&
           workspaces_.emplace(phase, block.size).second;
  }

  Category OfBackward(const Event& block) {
    if (const auto parameters = without_gradient_.find(block.size);
        parameters != without_gradient_.end() && parameters->second != 0) {
      --parameters->second;
      return Category::kGradients;
    }
    if (block.index > newest_outside_passes_) return Category::kTemporaries;
    return IsWorkspace(block, Phase::kBackward) ? Category::kWorkspaces : Category::kGradients;
  }

  Phases& phases_;
  absl::flat_hash_map<uint64_t, uint64_t> without_gradient_;  // How many parameters of each size.
  absl::flat_hash_set<std::pair<Phase, uint64_t>> workspaces_;
  uint64_t newest_but_optimizer_ = 0;
  uint64_t newest_outside_passes_ = 0;
  uint64_t newest_update_ = 0;
};

}  // namespace

std::vector<Category> Categorise(std::span<const Event* const> blocks, StackId doing,
                                 Phases& phases) {
  Categoriser categoriser(blocks, phases.Of(doing), phases);
  std::vector<Category> categories;
  categories.reserve(blocks.size());
  for (const Event* block : blocks) categories.push_back(categoriser.Of(*block));
  return categories;
}

Composition CompositionOf(std::span<const Event* const> blocks,
                          std::span<const Category> categories) {
  Composition composition;
  for (size_t i = 0; i < blocks.size(); ++i) composition[categories[i]] += blocks[i]->size;
  return composition;
}

}  // namespace vramtrace
