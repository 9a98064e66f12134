#include "tools/diagnose/savings.h"

#include <algorithm>
#include <functional>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace vramtrace {
namespace {

using absl::StrCat;

bool NamesEvaluation(const CallSite& site) {
  return std::ranges::any_of(site.stack, [](const ResolvedFrame& place) {
    const std::string function = absl::AsciiStrToLower(std::string(FunctionOf(place.frame)));
    return KindOfCode(place.frame.file()) == CodeKind::kUser && !ContainsAny(function, {"train"}) &&
           (function.starts_with("test") ||
            ContainsAny(function, {"eval", "valid", "predict", "infer", "generate"}));
  });
}

bool ComputesLoss(const CallSite& site) {
  const auto names_loss = [](const std::string& text) {
    return ContainsAny(absl::AsciiStrToLower(text), {"cross_entropy", "logsoftmax", "log_softmax",
                                                     "nllloss", "logits", "lm_head"});
  };
  const auto on_line = [&](const std::optional<ResolvedFrame>& place) {
    return place && names_loss(place->frame.source());
  };
  return on_line(site.user) || on_line(site.package) ||
         std::ranges::any_of(site.stack, [&](const ResolvedFrame& place) {
           return names_loss(place.frame.function()) || names_loss(place.frame.operation());
         });
}

class Estimator {
 public:
  Estimator(const Diagnosis& diagnosis, const Failure& failure,
            std::span<const Event* const> blocks, StageClassifier& stages)
      : diagnosis_(diagnosis),
        failure_(failure),
        blocks_(blocks),
        stages_(stages),
        held_(failure.categories),
        phase_(stages.Of(failure.site.id)),
        request_(failure.state.request) {}

  // What the particulars of this failure point to.
  void AddParticular(SiteResolver& sites) {
    const auto is_loaded = [this](const Event* block) {
      return stages_.Of(block->stack) == TrainingStage::kLoadingCheckpoint;
    };
    const auto loaded = std::ranges::find_if(blocks_, is_loaded);
    if (loaded != blocks_.end()) {
      Add(StrCat("pass map_location=\"cpu\" to the load at ",
                 LineOf(sites.Describe((*loaded)->stack))),
          BytesWhere(is_loaded) + (phase_ == TrainingStage::kLoadingCheckpoint ? request_ : 0));
    }
    if (const auto& gc_freed = diagnosis_.gc_freed) {
      Add(ToBreakCycle(*gc_freed), BytesWhere([&](const Event* block) {
            return sites.GroupOf(block->stack) == sites.GroupOf(gc_freed->site.id);
          }));
    }
    if (phase_ == TrainingStage::kForward && !failure_.grad_disabled && IsEvaluation()) AddNoGrad("");
    if (const auto& spike = diagnosis_.spike) {
      Add(StrCat("cap the size of a batch or the length of its items: step ", spike->step,
                 " is far larger than the others"),
          spike->bytes - spike->usual_bytes);
    }
    if (phase_ == TrainingStage::kOptimizer) {
      Add("give the optimizer foreach=False or fused=True",
          held_[Category::kTemporaries] + request_);
    }
    if (ComputesLoss(failure_.site)) {
      const uint64_t logits =
          BytesWhere([this](const Event* block) { return block->size >= request_ / 2; });
      Add("compute the logits and their loss in chunks, four or more", (logits + request_) / 4 * 3);
    }
  }

  void AddByCategory() {
    const size_t first = fixes_.size();
    const bool is_in_pass = phase_ == TrainingStage::kForward || phase_ == TrainingStage::kBackward;
    const uint64_t activations = held_[Category::kActivations];
    if (is_in_pass) {
      Add("halve the batch size, and accumulate gradients over two steps",
          (activations + held_[Category::kTemporaries] + request_) / 2);
      if (!failure_.grad_disabled) Add("turn on activation checkpointing", activations / 2);
    }
    // Adam's will be twice the gradients once it is all there.
    const uint64_t state =
        std::max(held_[Category::kOptimizerState],
                 phase_ == TrainingStage::kMakingState ? 2 * held_[Category::kGradients] : 0);
    Add("use an optimizer with less state (8-bit Adam, Adafactor), or shard it", state / 4 * 3);
    Add("hold the parameters in half as many bits, or shard them",
        (held_[Category::kParameters] + held_[Category::kGradients]) / 2);
    Add("freeze half of the layers, or train adapters instead",
        (held_[Category::kGradients] + state) / 2);
    std::ranges::stable_sort(std::span(fixes_).subspan(first), std::greater(), &Fix::saving);
    // Before any backward pass, training and inference look alike.
    if (phase_ == TrainingStage::kForward && !failure_.grad_disabled && !IsEvaluation() &&
        diagnosis_.traits.backward_passes == 0 && held_[Category::kOptimizerState] == 0) {
      AddNoGrad("if no backward pass is to follow, ");
    }
  }

  std::vector<Fix> Take() { return std::move(fixes_); }

 private:
  uint64_t BytesWhere(const std::function<bool(const Event*)>& is_counted) const {
    uint64_t bytes = 0;
    for (const Event* block : blocks_) bytes += is_counted(block) ? block->size : 0;
    return bytes;
  }

  // By its name, or because the job trains and these lines have never been part of that.
  bool IsEvaluation() const {
    const uint64_t trained =
        BytesWhere([this](const Event* block) { return stages_.LedToBackward(block->stack); });
    return trained < held_[Category::kActivations] / 10 &&
           (diagnosis_.traits.backward_passes != 0 || NamesEvaluation(failure_.site));
  }

  void AddNoGrad(const char* condition) {
    // The call of the outermost module, since the user's own line may be inside one.
    std::string line = LineOf(failure_.site);
    bool follows_module = false;
    for (const ResolvedFrame& place : failure_.site.stack) {
      const bool is_users = KindOfCode(place.frame.file()) == CodeKind::kUser;
      if (is_users && follows_module) line = LineOf(place);
      follows_module = !is_users && (follows_module || place.frame.file().ends_with("module.py"));
    }
    Add(StrCat(condition, "run ", line, " under torch.no_grad()"),
        SaturatingSub(held_[Category::kActivations], request_));
  }

  void Add(std::string change, uint64_t saving) {
    if (saving == 0 || saving < failure_.state.device.live / 10) return;
    Fix& fix = fixes_.emplace_back();
    fix.change = std::move(change);
    fix.saving = saving;
  }

  const Diagnosis& diagnosis_;
  const Failure& failure_;
  std::span<const Event* const> blocks_;
  StageClassifier& stages_;
  const CategoryTotals& held_;
  TrainingStage phase_;
  uint64_t request_;
  std::vector<Fix> fixes_;
};

}  // namespace

std::string ToBreakCycle(const GcFreed& gc_freed) {
  return StrCat("break the reference cycle that holds what ", LineOf(gc_freed.site),
                " allocates, or call gc.collect() in each step");
}

uint64_t IdleInGraphPools(const Ledger& ledger, const Catalog& catalog,
                          const DeviceSummary& device) {
  std::map<uint64_t, uint64_t> idle;
  for (const PoolSummary& pool : device.pools) {
    for (const proto::Kind kind : {proto::SEGMENT_ADD, proto::MAP, proto::ALLOC}) {
      for (const Event& event : ledger.live().Of(pool.pool_index, kind)) {
        uint64_t& bytes = idle[catalog.origin(event.origin).private_pool()];
        bytes = kind == proto::ALLOC ? SaturatingSub(bytes, event.held()) : bytes + event.size;
      }
    }
  }
  idle.erase(0);
  uint64_t sum = 0;
  uint64_t most = 0;
  for (const auto& [pool, bytes] : idle) {
    sum += bytes;
    most = std::max(most, bytes);
  }
  return sum - most;
}

std::vector<Fix> EstimateSavings(const Diagnosis& diagnosis, const Failure& failure,
                                 std::span<const Event* const> blocks, StageClassifier& stages,
                                 SiteResolver& sites) {
  Estimator estimator(diagnosis, failure, blocks, stages);
  estimator.AddParticular(sites);
  estimator.AddByCategory();
  return estimator.Take();
}

}  // namespace vramtrace
