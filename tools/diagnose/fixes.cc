#include "tools/diagnose/fixes.h"

#include <algorithm>
#include <array>
#include <utility>

#include "tools/diagnose/holder_fixes.h"
#include "tools/diagnose/log_fixes.h"
#include "tools/diagnose/plans.h"
#include "tools/model/exit_status.h"
#include "tools/replay/allocator_config.h"

namespace vramtrace {
namespace {

using Kind = TriedChange::Kind;

constexpr double kShareForSettingAlone = 0.92;

// These free what the job has no use for. The others change how it works.
bool OnlyReleases(const Fix& fix) {
  using enum FixKind;
  return !fix.holders.empty() ||
         std::ranges::contains(std::array{kLoadOnCpu, kBreakCycle, kNoGrad}, fix.kind);
}

Fix ToSet(Setting setting) {
  return {.kind = FixKind::kAllocatorSetting, .settings = {std::move(setting)}};
}

class FixGenerator {
 public:
  FixGenerator(const FixEvidence& evidence, const Failure& failure, Diagnosis& diagnosis)
      : evidence_(evidence),
        failure_(failure),
        diagnosis_(diagnosis),
        process_(diagnosis.process),
        fixes_(diagnosis.fixes),
        framework_(failure.pool.value_or(proto::PYTORCH)) {}

  void AddAll() {
    const size_t before_any = fixes_.size();
    for (const Cause& cause : diagnosis_.causes) {
      const size_t first = fixes_.size();
      AddFor(cause.kind);
      std::ranges::stable_sort(std::span(fixes_).subspan(first), {}, [&](const Fix& fix) {
        return std::pair(
            fix.evidence() != Evidence::kReplayedStep,
            !fix.gets_past() && (cause.kind != CauseKind::kFragmentation || fix.changes.empty()));
      });
      // With a leak, room that is won in any other way only puts the failure off.
      if (cause.kind == CauseKind::kLeak && first == before_any) return;
    }
    AddTried(Kind::kEmptyCache);
    AddTried(Kind::kSetting);
  }

 private:
  void AddFor(CauseKind cause) {
    switch (cause) {
      case CauseKind::kFragmentation:
        return ForFragmentation();
      case CauseKind::kLimit:
        return ForLimit();
      case CauseKind::kNonFramework:
        return ForNonFramework();
      case CauseKind::kCapacity:
        return ForCapacity();
      case CauseKind::kOtherProcess:
        return AddEvenIfNotEnough(Kind::kStopOtherProcess, ToGetRoomFromOthers(failure_.state));
      case CauseKind::kLeak:
        if (GathersPredictions(diagnosis_)) return ForCapacity();
        if (const Trends& trends = diagnosis_.trends; trends.leak)
          AddEvenIfNotEnough(Kind::kReleaseLeak, ToStop(*trends.leak, trends.gc_freed).fix);
        return;
      case CauseKind::kOversizedRequest:
        for (const Fix& plan : evidence_.plans) Add(plan);
        return Add({FixKind::kCheckSizes});
      case CauseKind::kHostOom:
        return Add({HostOomOf(diagnosis_) == nullptr ? FixKind::kPinLess : FixKind::kUseLessRam});
      case CauseKind::kNoGpuOom:
      case CauseKind::kUndetermined:
        return;
    }
  }

  void ForFragmentation() {
    const bool is_torch = framework_ == proto::PYTORCH;
    const bool refused_by_pool = failure_.state.refused_by_pool;
    const size_t before = fixes_.size();
    if (!refused_by_pool) AddTried(Kind::kEmptyCache);
    // A setting that is only known to get past one request is not enough in a pool this full.
    if (ProjectedPeak() > ShareOf(RoomOfPool(failure_.state), kShareForSettingAlone) &&
        !std::ranges::contains(evidence_.tried, TriedChange::kPasses, &TriedChange::rest)) {
      for (const Fix& plan : evidence_.plans) Add(plan);
    }
    for (const Kind kind : {Kind::kSetting, Kind::kEmptyCache, Kind::kReleaseBlockers})
      AddTried(kind);
    if (!is_torch && refused_by_pool && framework_ != proto::STREAM_ORDERED)
      Add(ToUseAsyncAllocator(process_, framework_), UnverifiedReason::kNoModel);
    if (WasReplayed(framework_)) {
      if (fixes_.size() == before) ForCapacity();
      return;
    }
    if (!refused_by_pool && (!is_torch || failure_.releasable != 0))
      Add(ToReleaseCache(framework_), evidence_.unverified);
    const std::optional<Fragmentation>& fragmentation = diagnosis_.fragmentation;
    if (is_torch && !failure_.is_expandable && fragmentation) {
      Add(ToSet(TorchSetting(process_, TorchOptions(process_).With("expandable_segments", "True"))),
          evidence_.unverified);
    }
    if (!fragmentation) return;
    if (const auto& line = fragmentation->blockers.front().site.user;
        line && line->frame.line() != 0) {
      Add({FixKind::kFreeBlockersSooner, line}, evidence_.unverified);
    }
  }

  void ForLimit() {
    if (std::ranges::contains(evidence_.tried, Kind::kRaiseLimit, &TriedChange::kind)) {
      if (!AddTried(Kind::kRaiseLimit)) ForCapacity();
    } else if (framework_ == proto::PYTORCH &&
               TorchOptions(process_).Get("per_process_memory_fraction")) {
      Add({.kind = FixKind::kRaiseLimitOption, .name = "per_process_memory_fraction"},
          evidence_.unverified);
    } else if (framework_ == proto::JAX && VariableOf(process_, "XLA_CLIENT_MEM_FRACTION")) {
      Add({.kind = FixKind::kRaiseLimitOption, .name = "XLA_CLIENT_MEM_FRACTION"},
          evidence_.unverified);
    } else if (framework_ != proto::STREAM_ORDERED) {
      Add({.kind = FixKind::kRaiseLimit, .framework = framework_}, evidence_.unverified);
    }
  }

  void ForNonFramework() {
    const PoolStats* largest = nullptr;
    for (const PoolStats& pool : failure_.pools) {
      if (pool.framework == failure_.pool || pool.stats.borrowed != 0) continue;
      if (largest == nullptr || pool.stats.cached() > largest->stats.cached()) largest = &pool;
    }
    const std::vector<AllocationGroup>& libraries = failure_.outside_pools;
    const uint64_t held = libraries.empty() ? 0 : libraries.front().bytes;
    if (largest == nullptr || largest->stats.cached() <= held) {
      if (held != 0) Add({.kind = FixKind::kShrinkLibrary, .name = libraries.front().name});
    } else if (!WasReplayed(largest->framework)) {
      Add(ToReleaseCache(largest->framework),
          evidence_.unverified.value_or(UnverifiedReason::kNoModel));
    } else {
      AddTried(Kind::kEmptyCache);
      AddTried(Kind::kSetting);
    }
  }

  void ForCapacity() {
    const MemoryStats& device = failure_.state.device;
    // Blocks that only wait on a stream count as live, and emptying the cache waits for them.
    if (device.awaiting_stream != 0) AddTried(Kind::kEmptyCache);
    if (DriverRoundingMatters(failure_.state))
      Add({.kind = FixKind::kFewerDriverBuffers, .saving = device.driver_rounding});
    if (evidence_.idle_in_graph_pools > Shortfall(failure_.state) &&
        evidence_.idle_in_graph_pools > device.cached() / 4)
      Add({.kind = FixKind::kShareGraphPool, .saving = evidence_.idle_in_graph_pools});
    if (std::ranges::contains(evidence_.tried, TriedChange::kPasses, &TriedChange::rest))
      AddTried(Kind::kSetting);
    AddSavings(true);
    for (const Fix& plan : evidence_.plans) Add(plan);
    AddSavings(false);
    if (!fixes_.empty()) return;
    const bool is_too_large = evidence_.knows_model && diagnosis_.NeedsLargerCard();
    Add({is_too_large ? FixKind::kLargerGpu : FixKind::kKeepLessAlive});
  }

  uint64_t ProjectedPeak() const {
    const std::optional<Needs>& needs = diagnosis_.needs;
    return needs ? SaturatingSub(needs->likely.value_or(0), needs->beside_pool) : 0;
  }

  // One that the projection shows to be too small is left out.
  void AddSavings(bool releasing) {
    const uint64_t excess =
        evidence_.knows_model ? SaturatingSub(ProjectedPeak(), RoomOfPool(failure_.state)) : 0;
    for (const Fix& fix : evidence_.savings) {
      const bool ends_training =
          fix.kind == FixKind::kNoGrad || fix.kind == FixKind::kNoGradIfInference;
      if (OnlyReleases(fix) == releasing && (ends_training || fix.saving >= excess)) Add(fix);
    }
  }

  Fix ToReleaseCache(proto::Framework framework) const {
    if (framework == proto::TENSORFLOW || framework == proto::JAX)
      return ToSet(GrowthSetting(process_, framework, true));
    return {.kind = FixKind::kReleaseCachedMemory, .framework = framework};
  }

  bool WasReplayed(proto::Framework framework) const {
    return !evidence_.tried.empty() && HasModel(framework);
  }

  // Adds the first change of this kind that is checked, else the first that gets past at all.
  bool AddTried(Kind kind, const std::optional<Fix>& chosen = std::nullopt) {
    const TriedChange* best = nullptr;
    for (const TriedChange& tried : evidence_.tried) {
      // These only make better use of the card, so they cannot help a job that is larger.
      const bool is_too_small = tried.rest == TriedChange::kFails ||
                                (kind != Kind::kReleaseLeak &&
                                 (diagnosis_.NeedsLargerCard() || GathersPredictions(diagnosis_)));
      if (tried.kind != kind || !tried.prediction.result.succeeds() || is_too_small) continue;
      const auto rank = [](const TriedChange& each) {
        return std::pair(!each.prediction.unverified, each.rest);
      };
      if (best == nullptr || rank(tried) > rank(*best)) best = &tried;
    }
    std::optional<Fix> fix = best == nullptr ? std::nullopt : chosen ? chosen : best->fix;
    if (!fix) return false;
    fix->passes_step = best->rest == TriedChange::kPasses;
    fix->room_left = best->prediction.result.room_left;
    Add(*std::move(fix), best->prediction.unverified);
    return true;
  }

  void AddEvenIfNotEnough(Kind kind, const Fix& fix) {
    if (!AddTried(kind, fix)) Add(fix, evidence_.unverified);
  }

  void Add(Fix fix, std::optional<UnverifiedReason> unverified = std::nullopt) {
    const auto is_same = [&fix](const Fix& other) {
      return fix.kind == other.kind && fix.framework == other.framework &&
             fix.settings == other.settings && AreSameLine(fix.line, other.line) &&
             fix.changes == other.changes;
    };
    fix.unverified = unverified;
    if (std::ranges::none_of(fixes_, is_same)) fixes_.push_back(std::move(fix));
  }

  const FixEvidence& evidence_;
  const Failure& failure_;
  const Diagnosis& diagnosis_;
  const proto::Process& process_;
  std::vector<Fix>& fixes_;
  proto::Framework framework_;
};

}  // namespace

Fix ToGetRoomFromOthers(const FailureState& state) {
  const DeviceUsage& usage = DecisiveUsage(state);
  if (usage.listed.empty() || usage.unlisted > usage.listed.front().bytes)
    return {.kind = FixKind::kFindOtherProcesses, .name = "`nvidia-smi`"};
  const OtherProcess& largest = usage.listed.front();
  if (largest.rank) return {FixKind::kGpuPerRank};
  if (&usage != &state.usage) return {FixKind::kStartWhenFree};
  return {.kind = FixKind::kStopProcess, .number = largest.pid};
}

Fix ToUseAsyncAllocator(const proto::Process& process, proto::Framework framework) {
  if (framework == proto::TENSORFLOW)
    return ToSet(VariableSetting(process, "TF_GPU_ALLOCATOR", "cuda_malloc_async"));
  if (framework == proto::JAX)
    return ToSet(VariableSetting(process, "XLA_PYTHON_CLIENT_ALLOCATOR", "cuda_async"));
  return {.kind = FixKind::kUseAsyncAllocator, .framework = framework};
}

void SuggestFixes(const FixEvidence& evidence, Diagnosis& diagnosis) {
  if (diagnosis.log) {
    diagnosis.fixes = FixesForLog(diagnosis, *diagnosis.log);
  } else if (diagnosis.failure) {
    FixGenerator(evidence, *diagnosis.failure, diagnosis).AddAll();
  } else if (const Trends& trends = diagnosis.trends; trends.leak) {
    diagnosis.fixes.push_back(ToStop(*trends.leak, trends.gc_freed).fix);
  }
  const CauseKind lead = diagnosis.causes.front().kind;
  if ((lead == CauseKind::kCapacity || lead == CauseKind::kFragmentation) &&
      std::ranges::none_of(diagnosis.fixes, &Fix::gets_past)) {
    diagnosis.shortfall = evidence.shortfall;
  }
}

}  // namespace vramtrace
