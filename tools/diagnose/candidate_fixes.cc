#include "tools/diagnose/candidate_fixes.h"

#include <algorithm>
#include <memory>
#include <set>

#include "absl/strings/str_cat.h"
#include "tools/diagnose/causes.h"
#include "tools/replay/allocator_config.h"
#include "tools/replay/predictor.h"
#include "tools/analysis/call_sites.h"
#include "tools/allocators/frameworks.h"

namespace vramtrace {
namespace {

using absl::StrCat;
using Kind = TriedChange::Kind;

struct Candidate {
  Kind kind;
  Choice choice;
};

bool IsSameLine(const proto::Frame& a, const proto::Frame& b) {
  return a.line() == b.line() && a.file() == b.file();
}

std::function<bool(StackId)> PassesThrough(const Catalog& catalog, const proto::Frame& line) {
  const auto passes = std::make_shared<std::vector<bool>>(catalog.stack_count());
  for (StackId stack = 1; stack < catalog.stack_count(); ++stack) {
    (*passes)[stack] =
        (*passes)[catalog.CallerOf(stack)] || IsSameLine(catalog.InnermostOf(stack), line);
  }
  return [passes](StackId stack) -> bool { return (*passes)[stack]; };
}

class Candidates {
 public:
  Candidates(const Catalog& catalog, const Diagnosis& diagnosis, const Failure& failure,
             const SimConfig& recorded, StageClassifier& stages)
      : catalog_(catalog), diagnosis_(diagnosis), failure_(failure), recorded_(recorded) {
    for (const PoolStats& pool : failure.pools) {
      if (HasModel(pool.framework)) frameworks_.insert(pool.framework);
    }
    if (failure.pool && HasModel(*failure.pool)) frameworks_.insert(*failure.pool);
    AddSettings();
    AddEdits(stages);
    if (Blames(CauseKind::kLimit)) AddHigherLimits();
    if (Blames(CauseKind::kOtherProcess)) Add(Kind::kStopNeighbour, "").stops_other_process = true;
  }

  std::vector<Candidate> likely;
  std::vector<Candidate> unlikely;  // Settings worth a pass only if no likely one will do.

 private:
  bool Blames(CauseKind kind) const {
    return std::ranges::count(diagnosis_.causes, kind, &Cause::kind) != 0;
  }
  SimConfig& Add(Kind kind, std::string change) {
    return likely.emplace_back(Candidate{kind, {std::move(change), recorded_}}).choice.config;
  }

  void AddSettings() {
    for (const proto::Framework framework : frameworks_) {
      bool is_first = true;
      for (Choice& choice : ChoicesFor(diagnosis_.process, framework, recorded_,
                                       failure_.state.stats.limit.has_value(),
                                       diagnosis_.traits.largest_segment)) {
        (std::exchange(is_first, false) ? likely : unlikely)
            .push_back({Kind::kSetting, std::move(choice)});
      }
    }
  }

  void AddEmptying(const std::optional<ResolvedFrame>& line) {
    if (!frameworks_.contains(proto::PYTORCH) || !line || line->frame.line() == 0) return;
    Add(Kind::kEmptyCache, StrCat("call torch.cuda.empty_cache() before ", LineOf(*line)))
        .empties_before = PassesThrough(catalog_, line->frame);
  }

  // Where a helper makes all of a job's tensors, its caller tells them apart.
  static const std::optional<ResolvedFrame>& OwnLine(const CallSite& site, const CallSite& other) {
    const bool is_shared =
        site.user && other.user && IsSameLine(site.user->frame, other.user->frame);
    return is_shared && site.caller ? site.caller : site.user;
  }

  void AddEdits(StageClassifier& stages) {
    // PyTorch empties its cache by itself before it refuses a request.
    if (!failure_.state.refused_by_pool || failure_.pool != proto::PYTORCH) {
      AddEmptying(failure_.site.user);
    }
    if (const auto& fragmentation = diagnosis_.fragmentation) {
      const BlockingGroup& blockers = fragmentation->blockers.front();
      const std::optional<ResolvedFrame>& line = OwnLine(blockers.site, failure_.site);
      if (!blockers.in_private_pool) AddEmptying(line);
      // A job cannot do without its parameters, gradients or optimizer state.
      const TrainingStage phase = stages.Of(blockers.site.id);
      const bool is_dispensable = phase == TrainingStage::kOther || phase == TrainingStage::kForward;
      if (is_dispensable && line && line->frame.line() != 0 &&
          blockers.bytes <= blockers.unusable_bytes / 4) {
        Add(Kind::kReleasePins,
            StrCat("move what ", LineOf(*line), " allocates to the CPU, or drop it"))
            .releases = [blocker = blockers.site.id](StackId stack) { return stack == blocker; };
      }
    }
    if (const auto& leak = diagnosis_.leak; leak && !leak->is_one_growing_block) {
      SimConfig& config = Add(Kind::kReleaseLeak, "");
      config.releases = [&stacks = leak->stacks](StackId stack) {
        return std::ranges::binary_search(stacks, stack);
      };
      config.lifetime = 2 * leak->events_per_step;
    }
  }

  void AddHigherLimits() {
    const FailureState& state = failure_.state;
    const proto::Process& process = diagnosis_.process;
    const uint64_t available = state.free.value_or(0) + state.stats.reserved;
    if (failure_.pool == proto::PYTORCH) {
      const TorchOptions options(process);
      const char* key = "per_process_memory_fraction";
      Add(Kind::kRaiseLimit, options.Get(key)
                                 ? Assignment(process, TorchOptions::VariableIn(process),
                                              options.With(key, "1.0").Text())
                                 : "remove the call of torch.cuda.set_per_process_memory_fraction")
          .lifts_limit = true;
    } else if (const uint64_t total = state.total.value_or(0);
               failure_.pool == proto::JAX && total != 0) {
      // Libraries and modules that load later need some of the device too.
      const uint64_t percent = SaturatingSub(available, total / 20) * 100 / total;
      const double fraction = static_cast<double>(percent) / 100;
      Add(Kind::kRaiseLimit, JaxFraction(process, fraction)).settings.jax.fraction = fraction;
    } else if (const proto::Device* device = catalog_.FindDevice(failure_.device);
               failure_.pool == proto::TENSORFLOW && device != nullptr) {
      const uint64_t mebibytes =
          SaturatingSub(available, TensorFlowsReserve(available, device->compute_major())) / kMiB;
      Add(Kind::kRaiseLimit, StrCat("raise TensorFlow's memory_limit to ", mebibytes))
          .settings.tensorflow.limit = mebibytes * kMiB;
    }
  }

  const Catalog& catalog_;
  const Diagnosis& diagnosis_;
  const Failure& failure_;
  const SimConfig& recorded_;
  std::set<proto::Framework> frameworks_;
};

void Try(const Predictor& predictor, const std::vector<Candidate>& candidates, Trials& configs) {
  std::vector<SimConfig> each;
  each.reserve(candidates.size());
  for (const Candidate& candidate : candidates) each.push_back(candidate.choice.config);
  const std::vector<Prediction> predictions = predictor.Predict(each);
  for (size_t i = 0; i < candidates.size(); ++i) {
    configs.changes.push_back({candidates[i].kind, candidates[i].choice.change, predictions[i]});
  }
}

// By how much the best of the settings misses; nothing if one of them might do.
std::optional<uint64_t> Shortfall(const Trials& configs, const Failure& failure,
                                  bool by_any_packing) {
  std::optional<uint64_t> least;
  for (const TriedChange& tried : configs.changes) {
    if (tried.kind != Kind::kSetting) continue;
    const SimResult& result = tried.prediction.result;
    if (result.succeeds()) return std::nullopt;
    if (result.at.index != failure.at.event || (by_any_packing && result.overfull == 0)) continue;
    const uint64_t lacking =
        result.overfull != 0 ? result.overfull : SaturatingSub(failure.state.needed, result.room_left);
    least = std::min(lacking, least.value_or(lacking));
  }
  return least;
}

}  // namespace

Trials TryChanges(TraceReader& trace, const Diagnosis& diagnosis, const Failure& failure,
                  StageClassifier& stages) {
  if (!ModelledFramework(diagnosis) || failure.state.request == 0) return {UnverifiedReason::kNoModel};
  const Predictor predictor(trace, diagnosis);
  if (!predictor.is_informative()) return {predictor.unverified()};

  Trials configs;
  const Candidates candidates(trace.catalog(), diagnosis, failure, predictor.recorded(), stages);
  Try(predictor, candidates.likely, configs);
  const bool has_setting = std::ranges::any_of(configs.changes, [](const TriedChange& tried) {
    return tried.kind == Kind::kSetting && tried.prediction.is_checked_success();
  });
  if (!has_setting && !Shortfall(configs, failure, true))
    Try(predictor, candidates.unlikely, configs);
  if (!predictor.unverified()) configs.shortfall = Shortfall(configs, failure, false);
  return configs;
}

}  // namespace vramtrace
