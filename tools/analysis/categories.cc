#include "tools/analysis/categories.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "tools/model/code_kind.h"
#include "tools/model/holders.h"
#include "trace_format/bytes.h"

namespace vramtrace {
namespace {

// PyTorch gives cuBLAS one for each thread and stream. Only this size is unlike any tensor's.
constexpr uint64_t kCublasWorkspace = 8519680;
constexpr std::array kOtherWorkspaces = {32 * kMiB, kMiB};

bool IsOfOptimizer(TrainingStage phase) {
  return phase == TrainingStage::kOptimizer || phase == TrainingStage::kMakingState;
}

// A part of a path, of a file's or a holder's, that shows what a library keeps there.
struct Sign {
  std::string_view text;
  Category category;
  std::string_view function = {};
};
constexpr auto kCodeSigns = std::to_array<Sign>({
    {"transformers/cache_utils.py", Category::kKvCache},
    {"torch/nn/parallel/distributed.py", Category::kCommunication},
    {"torch/distributed/fsdp/_fully_shard/_fsdp_collectives.py", Category::kCommunication},
    {"torch/distributed/fsdp/_fully_shard/_fsdp_param.py", Category::kCommunication,
     "alloc_storage"},
    {"torch/distributed/fsdp/_fully_shard/_fsdp_param.py", Category::kCommunication, "all_gather"},
    {"deepspeed/runtime/zero/partition_parameters.py", Category::kCommunication, "gather"},
    {"deepspeed/runtime/zero/partition_parameters.py", Category::kCommunication, "wait"},
    {"transformers/trainer.py", Category::kInputs, "_prepare_input"},
    {"accelerate/utils/operations.py", Category::kCommunication, "gather"},
    {"accelerate/utils/operations.py", Category::kInputs, "send_to_device"},
    {"utilities/apply_func.py", Category::kInputs, "batch_to"},
});
constexpr auto kHolderSigns = std::to_array<Sign>({
    {"ipg_buckets", Category::kCommunication},
    {"ipg_bucket_flat_buffer", Category::kCommunication},
    {".fp32_partitioned_groups_flat", Category::kOptimizerState},
    {".single_partition_of_fp32_groups", Category::kOptimizerState},
    {".averaged_gradients", Category::kGradients},
    {".grad_partitions_flat_buffer", Category::kGradients},
    {".all_grad_tensors", Category::kGradients},
});

constexpr std::array<std::string_view, 5> kHeads = {"lm_head", "embed_out", "output_layer",
                                                    "predictions.decoder", "vocab_projector"};
constexpr uint64_t kSmallestVocabulary = 1000;
// A list of fewer may be a batch's parts.
constexpr uint64_t kSmallestCollection = 3;

uint64_t LastSizeOf(const proto::Origin& origin, const Catalog& catalog) {
  const proto::Tensor* tensor = catalog.tensor(origin.tensor());
  return tensor != nullptr && tensor->sizes_size() > 1 ? *tensor->sizes().rbegin() : 0;
}

// The width of what a language model's head gives; 0 without one.
uint64_t VocabularyOf(const Catalog& catalog) {
  uint64_t widest = 0;
  for (OriginId id = 1; catalog.HasOrigin(id); ++id) {
    const std::string_view module = catalog.module(catalog.origin(id).module());
    if (std::ranges::any_of(kHeads, [module](auto head) { return module.ends_with(head); })) {
      widest = std::max(widest, LastSizeOf(catalog.origin(id), catalog));
    }
  }
  return widest >= kSmallestVocabulary ? widest : 0;
}

std::optional<Category> CategoryOf(const proto::HeldBlocks& group, const Catalog::Walk& walk) {
  switch (group.role()) {
    case proto::HeldBlocks::PARAMETER:
      return Category::kParameters;
    case proto::HeldBlocks::GRADIENT:
      return Category::kGradients;
    case proto::HeldBlocks::OPTIMIZER_STATE:
      return Category::kOptimizerState;
    default:
      break;
  }
  for (const uint32_t holder : group.holders()) {
    for (const Sign& sign : kHolderSigns) {
      if (walk.holders[holder].path().contains(sign.text)) return sign.category;
    }
  }
  // Not a list that `forward` builds, which goes when that returns.
  const proto::Holder& first = walk.holders[group.holders(0)];
  const bool is_kept = first.is_users() && first.target() == proto::Holder::TENSOR &&
                       IsCollection(first) && first.count() >= kSmallestCollection &&
                       group.role() != proto::HeldBlocks::OPTIMIZED &&
                       !first.function().ends_with("forward");
  return is_kept ? std::optional(Category::kKept) : std::nullopt;
}

// Judges by stacks. A block that is older than one from another phase has outlived its own.
class Guesser {
 public:
  Guesser(std::span<const Event* const> blocks, std::span<const std::optional<Category>> known,
          TrainingStage now, StageClassifier& stages)
      : stages_(stages) {
    for (const auto [block, category] : std::views::zip(blocks, known)) {
      const TrainingStage phase = stages.Of(block->stack);
      Note(phase, block->index);
      if (category ? category == Category::kParameters
                   : phase == TrainingStage::kMakingParameters) {
        ++without_gradient_[block->size];
      }
      has_known_gradients_ |= category == Category::kGradients;
    }
    Note(now, UINT64_MAX);
  }

  // Blocks come oldest first.
  Category Of(const Event& block) {
    const TrainingStage phase = stages_.Of(block.stack);
    if (block.size == kCublasWorkspace) return Category::kWorkspaces;
    switch (phase) {
      case TrainingStage::kMakingParameters:
        return Category::kParameters;
      case TrainingStage::kMakingBuckets:
        return Category::kCommunication;
      case TrainingStage::kMakingState:
        return Category::kOptimizerState;
      case TrainingStage::kOptimizer:
        return block.index < newest_but_optimizer_ ? Category::kOptimizerState
                                                   : Category::kTemporaries;
      case TrainingStage::kForward:
        return block.index < newest_update_ && IsWorkspace(block, phase) ? Category::kWorkspaces
                                                                         : Category::kActivations;
      case TrainingStage::kBackward:
        return OfBackward(block);
      case TrainingStage::kLoadingCheckpoint:
      case TrainingStage::kOther:
        break;
    }
    return Category::kUnknown;
  }

 private:
  void Note(TrainingStage phase, uint64_t index) {
    const auto raise = [index](uint64_t& newest) { newest = std::max(newest, index); };
    if (!IsOfOptimizer(phase)) raise(newest_but_optimizer_);
    if (phase != TrainingStage::kBackward && phase != TrainingStage::kForward)
      raise(newest_outside_passes_);
    if (IsOfOptimizer(phase) || phase == TrainingStage::kBackward) raise(newest_update_);
  }

  bool IsWorkspace(const Event& block, TrainingStage phase) {
    return std::ranges::contains(kOtherWorkspaces, block.size) &&
           workspaces_.emplace(phase, block.size).second;
  }

  Category OfBackward(const Event& block) {
    if (const auto parameters = without_gradient_.find(block.size);
        !has_known_gradients_ && parameters != without_gradient_.end() && parameters->second != 0) {
      --parameters->second;
      return Category::kGradients;
    }
    if (block.index > newest_outside_passes_) return Category::kTemporaries;
    return IsWorkspace(block, TrainingStage::kBackward) ? Category::kWorkspaces
                                                        : Category::kGradients;
  }

  StageClassifier& stages_;
  absl::flat_hash_map<uint64_t, uint64_t> without_gradient_;  // How many parameters of each size.
  absl::flat_hash_set<std::pair<TrainingStage, uint64_t>> workspaces_;
  uint64_t newest_but_optimizer_ = 0;
  uint64_t newest_outside_passes_ = 0;
  uint64_t newest_update_ = 0;
  bool has_known_gradients_ = false;
};

}  // namespace

Categorizer::Categorizer(const Catalog& catalog, StageClassifier& stages)
    : catalog_(catalog), stages_(stages), vocabulary_(VocabularyOf(catalog)) {
  for (const Catalog::Walk& walk : catalog.walks()) ReadWalk(walk);
}

void Categorizer::ReadWalk(const Catalog::Walk& walk) {
  for (const proto::HeldBlocks& group : walk.groups) {
    const std::optional<Category> category = CategoryOf(group, walk);
    const proto::Holder& first = walk.holders[group.holders(0)];
    for (const uint64_t block : group.blocks()) {
      Finding& finding = findings_[block];
      if (!finding.category) finding.category = category;
      finding.is_saved |= group.role() == proto::HeldBlocks::SAVED;
      finding.is_optimized |= group.role() == proto::HeldBlocks::OPTIMIZED;
      finding.is_users |= first.is_users();
    }
  }
}

std::optional<Category> Categorizer::ByCode(StackId stack) {
  const auto [entry, is_new] = by_code_.try_emplace(stack);
  constexpr int kInnermostFrames = 4;
  for (int depth = 0; is_new && stack != 0 && depth < kInnermostFrames; ++depth) {
    const proto::Frame& frame = catalog_.InnermostOf(stack);
    // Past the call of a module, the frames say nothing of this block.
    if (FunctionOf(frame) == "_call_impl" || FunctionOf(frame) == "forward") break;
    for (const Sign& sign : kCodeSigns) {
      if (frame.file().ends_with(sign.text) && frame.function().contains(sign.function)) {
        return entry->second = sign.category;
      }
    }
    stack = catalog_.CallerOf(stack);
  }
  return entry->second;
}

std::optional<Category> Categorizer::ByFacts(const Event& block, bool has_master_copy) {
  const auto found = findings_.find(block.index);
  const Finding finding = found != findings_.end() ? found->second : Finding();
  if (finding.category == Category::kGradients) return finding.category;
  // While a sharded layer runs, its parameters are the buffers that were gathered.
  if (const std::optional<Category> category = ByCode(block.stack)) {
    return category == Category::kInputs ? finding.category.value_or(*category) : category;
  }
  if (finding.is_optimized && !finding.category) {
    return has_master_copy ? Category::kOptimizerState : Category::kParameters;
  }
  // The low half of a private pool's number is set only in one that the job made itself.
  const bool is_graphs = catalog_.origin(block.origin).private_pool() >> 32 != 0;
  return is_graphs && finding.category.value_or(Category::kKept) == Category::kKept
             ? Category::kGraphPools
             : finding.category;
}

Category Categorizer::Refined(const Event& block, Category guess) {
  const proto::Origin& origin = catalog_.origin(block.origin);
  // Where shapes are recorded, a tensor of this size would have one.
  if (catalog_.tensor(1) != nullptr && std::ranges::contains(kOtherWorkspaces, block.size)) {
    if (origin.tensor() == 0 && origin.module() != 0) return Category::kWorkspaces;
    if (origin.tensor() != 0 && guess == Category::kWorkspaces) guess = Category::kActivations;
  }
  if (guess != Category::kUnknown && guess != Category::kActivations &&
      guess != Category::kTemporaries) {
    return guess;
  }
  if (vocabulary_ != 0 && LastSizeOf(origin, catalog_) == vocabulary_) return Category::kLogits;
  if (guess == Category::kTemporaries) return guess;
  if (origin.module() != 0) return Category::kActivations;
  const auto found = findings_.find(block.index);
  if (guess != Category::kUnknown || found == findings_.end() ||
      origin.framework() != proto::PYTORCH ||
      stages_.Of(block.stack) == TrainingStage::kLoadingCheckpoint) {
    return guess;
  }
  const StackId python = catalog_.PythonPart(block.stack);
  const std::string_view line =
      python != 0 ? catalog_.InnermostOf(python).source() : std::string_view();
  if (ContainsAny(line, {".to(", ".cuda("}) ||
      (found->second.is_saved && line.contains("device="))) {
    return Category::kInputs;
  }
  return found->second.is_saved   ? Category::kActivations
         : found->second.is_users ? Category::kKept
                                  : Category::kUnknown;
}

std::vector<Category> Categorizer::Of(std::span<const Event* const> blocks, StackId doing) {
  // Beside a model's parameters, what an optimizer updates is their copy in full precision.
  uint64_t parameters = 0;
  uint64_t optimized = 0;
  for (const Event* block : blocks) {
    const auto found = findings_.find(block->index);
    if (found == findings_.end()) continue;
    if (found->second.category == Category::kParameters) parameters += block->size;
    if (found->second.is_optimized) optimized += block->size;
  }
  std::vector<std::optional<Category>> known;
  known.reserve(blocks.size());
  for (const Event* block : blocks) known.push_back(ByFacts(*block, parameters >= optimized / 4));

  Guesser guesser(blocks, known, stages_.Of(doing), stages_);
  std::vector<Category> categories;
  categories.reserve(blocks.size());
  for (const auto [block, category] : std::views::zip(blocks, known)) {
    categories.push_back(category ? *category : Refined(*block, guesser.Of(*block)));
  }
  return categories;
}

CategoryTotals TotalsByCategory(std::span<const Event* const> blocks,
                                std::span<const Category> categories) {
  CategoryTotals totals;
  for (size_t i = 0; i < blocks.size(); ++i) totals[categories[i]] += blocks[i]->size;
  return totals;
}

}  // namespace vramtrace
