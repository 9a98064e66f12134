#include "tools/diagnose/candidate_fixes.h"

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <ranges>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tools/allocators/frameworks.h"
#include "tools/analysis/call_sites.h"
#include "tools/analysis/failure_context.h"
#include "tools/analysis/ledger_cursor.h"
#include "tools/analysis/peaks.h"
#include "tools/diagnose/holder_fixes.h"
#include "tools/diagnose/plans.h"
#include "tools/diagnose/savings.h"
#include "tools/projection/projection.h"
#include "tools/replay/allocator_config.h"
#include "tools/replay/predictor.h"

namespace vramtrace {
namespace {

using absl::StrCat;
using Kind = TriedChange::Kind;

struct Candidate {
  Kind kind;
  std::optional<Fix> fix;
  SimConfig config;
};

std::function<bool(StackId)> PassesThrough(const Catalog& catalog, const proto::Frame& line) {
  const auto passes = std::make_shared<std::vector<bool>>(catalog.stack_count());
  for (StackId stack = 1; stack < catalog.stack_count(); ++stack) {
    (*passes)[stack] =
        (*passes)[catalog.CallerOf(stack)] || IsSameLine(catalog.InnermostOf(stack), line);
  }
  return [passes](StackId stack) -> bool { return (*passes)[stack]; };
}

Fix SetLimit(Setting setting) {
  return {.kind = FixKind::kSetLimit, .settings = {std::move(setting)}};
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
    if (diagnosis_.Blames(CauseKind::kLimit)) AddHigherLimits();
    if (diagnosis_.Blames(CauseKind::kOtherProcess))
      Add(Kind::kStopOtherProcess).edits.stops_other_process = true;
  }

  std::vector<Candidate> likely;
  std::vector<Candidate> unlikely;  // Settings worth a pass only if no likely one will do.

 private:
  SimConfig& Add(Kind kind, const std::optional<Fix>& fix = std::nullopt) {
    likely.push_back({kind, std::nullopt, recorded_});
    likely.back().fix = fix;
    return likely.back().config;
  }

  void AddSettings() {
    for (const proto::Framework framework : frameworks_) {
      bool is_first = true;
      for (ConfigChange& choice :
           ChoicesFor(diagnosis_.process, framework, recorded_,
                      failure_.state.stats.limit.has_value(), diagnosis_.traits.largest_segment)) {
        (std::exchange(is_first, false) ? likely : unlikely)
            .push_back({Kind::kSetting,
                        Fix{.kind = FixKind::kAllocatorSetting, .settings = choice.settings},
                        std::move(choice.config)});
      }
    }
  }

  void AddEmptying(const std::optional<ResolvedFrame>& line) {
    if (!frameworks_.contains(proto::PYTORCH) || !line || line->frame.line() == 0) return;
    Add(Kind::kEmptyCache, Fix{FixKind::kEmptyCache, line}).edits.empties_before =
        PassesThrough(catalog_, line->frame);
  }

  // Where a helper makes all of a job's tensors, its caller tells them apart.
  static const std::optional<ResolvedFrame>& OwnLine(const CallSite& site, const CallSite& other) {
    const bool is_shared =
        site.user && other.user && IsSameLine(site.user->frame, other.user->frame);
    return is_shared && site.caller ? site.caller : site.own_line();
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
      const bool is_dispensable =
          phase == TrainingStage::kOther || phase == TrainingStage::kForward;
      if (is_dispensable && line && line->frame.line() != 0 &&
          blockers.bytes <= blockers.unusable_bytes / 4) {
        Add(Kind::kReleaseBlockers, Fix{FixKind::kOffloadBlockers, line}).edits.releases =
            [blocker = blockers.site.id](StackId stack) { return stack == blocker; };
      }
    }
    if (const auto& leak = diagnosis_.trends.leak; leak && !leak->is_one_growing_block) {
      SimConfig& config = Add(Kind::kReleaseLeak);
      config.edits.releases =
          [stacks = ToStop(*leak, diagnosis_.trends.gc_freed).stacks](StackId stack) {
            return std::ranges::binary_search(stacks, stack);
          };
      config.edits.lifetime = 2 * leak->events_per_step;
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
                                 ? SetLimit(TorchSetting(process, options.With(key, "1.0")))
                                 : Fix{FixKind::kRemoveMemoryFraction})
          .edits.lifts_limit = true;
    } else if (const uint64_t total = state.total.value_or(0);
               failure_.pool == proto::JAX && total != 0) {
      // Libraries and modules that load later need some of the device too.
      const uint64_t percent = SaturatingSub(available, total / 20) * 100 / total;
      const double fraction = static_cast<double>(percent) / 100;
      Add(Kind::kRaiseLimit, SetLimit(JaxFraction(process, fraction))).settings.jax.fraction =
          fraction;
    } else if (const proto::Device* device = catalog_.FindDevice(failure_.device.value_or(0));
               failure_.pool == proto::TENSORFLOW && device != nullptr) {
      const uint64_t mebibytes =
          SaturatingSub(available, TensorFlowsReserve(available, device->compute_major())) / kMiB;
      Fix fix = SetLimit({Setting::kArgument, "memory_limit", StrCat(mebibytes)});
      fix.framework = proto::TENSORFLOW;
      fix.number = mebibytes;
      Add(Kind::kRaiseLimit, fix).settings.tensorflow.limit = mebibytes * kMiB;
    }
  }

  const Catalog& catalog_;
  const Diagnosis& diagnosis_;
  const Failure& failure_;
  const SimConfig& recorded_;
  std::set<proto::Framework> frameworks_;
};

// Growth that a change leaves will use up whatever room it has won.
bool StopsGrowth(const Projection& projection, const JobEdits& edits) {
  uint64_t left = 0;
  for (const auto& [stack, bytes] : projection.growth) {
    if (!edits.releases || !edits.releases(stack)) left += bytes;
  }
  return !projection.needs.keeps_growing || left < kMiB;
}

void Try(const Predictor& predictor, const std::vector<Candidate>& candidates,
         const Projection* projection, FixEvidence& evidence) {
  std::vector<SimConfig> each;
  each.reserve(candidates.size());
  for (const Candidate& candidate : candidates) each.push_back(candidate.config);
  const std::vector<Prediction> predictions = predictor.Predict(each);
  std::vector<SimConfig> past;
  std::vector<size_t> places;
  for (size_t i = 0; i < candidates.size(); ++i) {
    if (predictions[i].result.succeeds()) {
      past.push_back(each[i]);
      places.push_back(evidence.tried.size());
    }
    evidence.tried.push_back({candidates[i].kind, candidates[i].fix, predictions[i]});
  }
  if (projection == nullptr || projection->events.empty() || past.empty()) return;
  const std::vector<std::optional<bool>> goes_on = predictor.GoOn(past, projection->events);
  for (size_t i = 0; i < past.size(); ++i) {
    TriedChange& tried = evidence.tried[places[i]];
    if (goes_on[i] == false) tried.rest = TriedChange::kFails;
    if (goes_on[i] == true && StopsGrowth(*projection, past[i].edits))
      tried.rest = TriedChange::kPasses;
  }
}

// By how much the best of the settings misses; nothing if one of them might do.
std::optional<uint64_t> LeastShortfall(const FixEvidence& evidence, const Failure& failure,
                                       bool by_any_packing) {
  std::optional<uint64_t> least;
  for (const TriedChange& tried : evidence.tried) {
    if (tried.kind != Kind::kSetting) continue;
    const SimResult& result = tried.prediction.result;
    if (result.succeeds()) return std::nullopt;
    if (result.at.index != failure.event() || (by_any_packing && result.overfull == 0)) continue;
    const uint64_t lacking = result.overfull != 0
                                 ? result.overfull
                                 : SaturatingSub(failure.state.needed, result.room_left);
    least = std::min(lacking, least.value_or(lacking));
  }
  return least;
}

void TryChanges(TraceReader& trace, const Diagnosis& diagnosis, const Failure& failure,
                const Projection* projection, StageClassifier& stages, FixEvidence& evidence) {
  evidence.unverified = UnverifiedReason::kNoModel;
  if (!ModelledFramework(diagnosis) || !failure.requested) return;
  Predictor predictor(trace, diagnosis);
  predictor.CheckFromWindow();
  evidence.unverified = predictor.is_informative() ? std::nullopt : predictor.unverified();
  if (evidence.unverified) return;

  const Candidates candidates(trace.catalog(), diagnosis, failure, predictor.recorded(), stages);
  Try(predictor, candidates.likely, projection, evidence);
  const bool has_setting = std::ranges::any_of(evidence.tried, [](const TriedChange& tried) {
    return tried.kind == Kind::kSetting && tried.prediction.is_checked_success() &&
           tried.rest != TriedChange::kFails;
  });
  if (!has_setting && !diagnosis.NeedsLargerCard() && !LeastShortfall(evidence, failure, true))
    Try(predictor, candidates.unlikely, projection, evidence);
  if (!predictor.unverified()) evidence.shortfall = LeastShortfall(evidence, failure, false);
}

// The ledger that this takes is freed before replay, which needs as much memory for each model.
void WeighLiveBlocks(TraceReader& trace, const Diagnosis& diagnosis, const Failure& failure,
                     const DeviceSummary& device, const Projection* projection,
                     StageClassifier& stages, FixEvidence& evidence) {
  SiteResolver sites(trace.catalog());
  const LedgerCursor cursor(trace, failure.event(), trace.RunOf(failure.event()));
  const std::vector<const Event*> blocks = LiveBlocks(cursor.ledger(), device);
  const CategoryTotals categories = failure.categories.value_or(CategoryTotals());
  const std::map<uint64_t, uint64_t> idle =
      IdleInGraphPools(cursor.ledger(), trace.catalog(), failure.source.pool);
  for (const uint64_t bytes : idle | std::views::values) evidence.idle_in_graph_pools += bytes;
  if (!idle.empty()) evidence.idle_in_graph_pools -= std::ranges::max(idle | std::views::values);
  evidence.savings =
      EstimateSavings(diagnosis, failure, blocks, categories, projection, stages, sites);
}

}  // namespace

FixEvidence GatherFixEvidence(TraceReader& trace, const Diagnosis& diagnosis) {
  FixEvidence evidence;
  if (!diagnosis.failure || !diagnosis.main_device) return evidence;
  const Failure& failure = *diagnosis.failure;
  if (failure.state.memory != proto::ON_DEVICE) return evidence;

  StageClassifier stages(trace.catalog());
  const std::optional<Projection> projection = Project(trace, diagnosis);
  if (projection) {
    evidence.knows_model = projection->step.has_value();
    evidence.plans = FixesThatFit(diagnosis, *projection, RoomOfPool(failure.state));
  }
  const Projection* projected = projection ? &*projection : nullptr;
  WeighLiveBlocks(trace, diagnosis, failure, *diagnosis.main_device, projected, stages, evidence);
  TryChanges(trace, diagnosis, failure, projected, stages, evidence);
  return evidence;
}

}  // namespace vramtrace
