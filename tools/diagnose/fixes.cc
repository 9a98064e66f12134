#include "tools/diagnose/fixes.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/str_cat.h"
#include "tools/diagnose/causes.h"
#include "tools/replay/allocator_config.h"
#include "tools/diagnose/savings.h"
#include "tools/analysis/call_sites.h"
#include "tools/allocators/frameworks.h"
#include "tools/allocators/torch_rules.h"

namespace vramtrace {
namespace {

using absl::StrCat;
using Kind = TriedChange::Kind;

std::string ToGetRoomFromOthers(const Failure& failure) {
  const DeviceUsage& usage_then = DecisiveUsage(failure.state);
  const std::string elsewhere = "choose a free GPU with CUDA_VISIBLE_DEVICES";
  if (usage_then.listed.empty() || usage_then.unlisted > usage_then.listed.front().bytes) {
    return StrCat("run `nvidia-smi` on the host to see who else is on the GPU, or ", elsewhere);
  }
  const OtherProcess& largest = usage_then.listed.front();
  if (largest.rank) {
    return "give each rank a GPU of its own before it first uses CUDA, and load checkpoints onto "
           "the "
           "CPU";
  }
  if (&usage_then != &failure.state.usage) {
    return StrCat("start the job while the GPU is free, or ", elsewhere);
  }
  return StrCat("stop or wait for pid ", largest.pid, ", or ", elsewhere);
}

std::string ToStop(const Leak& leak, const std::optional<GcFreed>& gc_freed) {
  const std::string line = LineOf(leak.lines.front().site);
  if (gc_freed && LineOf(gc_freed->site) == line) return ToBreakCycle(*gc_freed);
  if (leak.keeps_graph) {
    return StrCat("keep loss.item() or a .detach() of what comes from ", line,
                  ", not a tensor that holds its graph");
  }
  return StrCat("stop keeping what ", line, " allocates in each step, or move it to the CPU");
}

class Adviser {
 public:
  Adviser(const Diagnosis& diagnosis, const Failure& failure)
      : diagnosis_(diagnosis),
        failure_(failure),
        framework_(failure.pool.value_or(proto::PYTORCH)),
        was_replayed_(!diagnosis.configs.changes.empty()) {}

  std::vector<Fix> Advise() {
    for (const Cause& cause : diagnosis_.causes) {
      const size_t first = fixes_.size();
      AdviseOn(cause.kind);
      std::ranges::stable_partition(std::span(fixes_).subspan(first), &Fix::is_checked);
      // Room won in any other way only puts the failure off.
      if (cause.kind == CauseKind::kLeak && first == 0) return fixes_;
    }
    AddTried(Kind::kEmptyCache);
    AddTried(Kind::kSetting);
    return fixes_;
  }

 private:
  void AdviseOn(CauseKind cause) {
    switch (cause) {
      case CauseKind::kFragmentation:
        return OnFragmentation();
      case CauseKind::kLimit:
        return OnLimit();
      case CauseKind::kOtherProcess:
        return AddEvenIfNotEnough(Kind::kStopNeighbour, ToGetRoomFromOthers(failure_));
      case CauseKind::kNonFramework:
        return OnNonFramework();
      case CauseKind::kLeak:
        if (diagnosis_.leak)
          AddEvenIfNotEnough(Kind::kReleaseLeak, ToStop(*diagnosis_.leak, diagnosis_.gc_freed));
        return;
      case CauseKind::kOversizedRequest:
        return Add("check the sizes on the line that failed, or do its work in pieces");
      case CauseKind::kCapacity:
        return OnCapacity();
      case CauseKind::kHostOom:
        return Add("pin less host memory, or give the job more RAM");
      case CauseKind::kNoGpuOom:
      case CauseKind::kUndetermined:
        return;
    }
  }

  void OnFragmentation() {
    const FrameworkFacts& facts = FactsOf(framework_);
    const bool is_torch = framework_ == proto::PYTORCH;
    const size_t before = fixes_.size();
    if (!failure_.state.refused_by_pool) AddTried(Kind::kEmptyCache);
    if (failure_.idle_in_graph_pools > failure_.state.stats.cached() / 2) {
      Add({.change = "capture CUDA graphs that never run at once with one "
                     "pool=torch.cuda.graph_pool_handle()",
           .saving = failure_.idle_in_graph_pools});
    }
    for (const Kind kind : {Kind::kSetting, Kind::kEmptyCache, Kind::kReleasePins}) AddTried(kind);
    if (!is_torch && failure_.state.refused_by_pool) Add(facts.to_avoid_holes, UnverifiedReason::kNoModel);
    if (was_replayed_ && HasModel(framework_)) {
      if (fixes_.size() == before) OnCapacity();
      return;
    }
    const std::optional<UnverifiedReason> unverified = diagnosis_.configs.unverified;
    if (!failure_.state.refused_by_pool && (!is_torch || failure_.releasable != 0)) {
      Add(facts.to_share_device, unverified);
    }
    if (!diagnosis_.fragmentation) return;
    if (const proto::Process& process = diagnosis_.process; is_torch && !failure_.is_expandable) {
      Add(Assignment(process, TorchOptions::VariableIn(process),
                     TorchOptions(process).With("expandable_segments", "True").Text()),
          unverified);
    }
    const auto& user = diagnosis_.fragmentation->blockers.front().site.user;
    if (user && user->frame.line() != 0) {
      Add(StrCat("free what ", LineOf(*user),
                 " allocates sooner, move it to the CPU, or allocate it up front"),
          unverified);
    }
  }

  void OnLimit() {
    const proto::Process& process = diagnosis_.process;
    const std::optional<UnverifiedReason> unverified = diagnosis_.configs.unverified;
    if (std::ranges::count(diagnosis_.configs.changes, Kind::kRaiseLimit, &TriedChange::kind) != 0) {
      if (!AddTried(Kind::kRaiseLimit)) OnCapacity();
    } else if (framework_ == proto::PYTORCH &&
               TorchOptions(process).Get("per_process_memory_fraction")) {
      Add("raise or remove the allocator option per_process_memory_fraction", unverified);
    } else if (framework_ == proto::JAX && VariableOf(process, "XLA_CLIENT_MEM_FRACTION")) {
      Add("raise XLA_CLIENT_MEM_FRACTION", unverified);
    } else {
      Add(FactsOf(framework_).to_raise_limit, unverified);
    }
  }

  void OnNonFramework() {
    const PoolStats* largest = nullptr;
    for (const PoolStats& pool : failure_.pools) {
      if (pool.framework == failure_.pool || pool.stats.borrowed != 0) continue;
      if (largest == nullptr || pool.stats.cached() > largest->stats.cached()) largest = &pool;
    }
    const uint64_t held = failure_.outside_pools.empty() ? 0 : failure_.outside_pools.front().bytes;
    if (largest == nullptr || largest->stats.cached() <= held) {
      if (held == 0) return;
      Add(StrCat("make ", failure_.outside_pools.front().library,
                 " take less, or free its memory sooner"));
    } else if (!was_replayed_ || !HasModel(largest->framework)) {
      Add(FactsOf(largest->framework).to_share_device,
          diagnosis_.configs.unverified.value_or(UnverifiedReason::kNoModel));
    } else {
      AddTried(Kind::kEmptyCache);
      AddTried(Kind::kSetting);
    }
  }

  void OnCapacity() {
    // Blocks that only wait on a stream count as live, and emptying the cache waits for them.
    if (failure_.state.device.awaiting_stream != 0) AddTried(Kind::kEmptyCache);
    if (DriverRoundingMatters(failure_.state)) {
      Add({.change = "take fewer, larger buffers from the driver and divide them, or ask in "
                     "multiples of 2 MiB",
           .saving = failure_.state.device.driver_rounding});
    }
    for (const Fix& saving : diagnosis_.savings) Add(saving);
    if (diagnosis_.savings.empty()) {
      Add("keep less alive at once, starting with the largest owners at the peak");
    }
  }

  // The first of its kind that is checked, else the first that gets past at all.
  const TriedChange* Best(Kind kind) const {
    const TriedChange* best = nullptr;
    for (const TriedChange& tried : diagnosis_.configs.changes) {
      if (tried.kind != kind || !tried.prediction.result.succeeds()) continue;
      if (best == nullptr || (best->prediction.unverified && !tried.prediction.unverified)) best = &tried;
    }
    return best;
  }

  bool AddTried(Kind kind, const std::string& change = "") {
    const TriedChange* best = Best(kind);
    if (best == nullptr) return false;
    Add({.change = change.empty() ? best->change : change,
         .room_left = best->prediction.result.room_left,
         .unverified = best->prediction.unverified});
    return true;
  }

  void AddEvenIfNotEnough(Kind kind, const std::string& change) {
    if (!AddTried(kind, change)) Add(change, diagnosis_.configs.unverified);
  }

  void Add(std::string_view change, std::optional<UnverifiedReason> unverified = std::nullopt) {
    Add({.change = std::string(change), .unverified = unverified});
  }

  void Add(const Fix& fix) {
    if (!fix.change.empty() && std::ranges::count(fixes_, fix.change, &Fix::change) == 0) {
      fixes_.push_back(fix);
    }
  }

  const Diagnosis& diagnosis_;
  const Failure& failure_;
  proto::Framework framework_;
  bool was_replayed_;
  std::vector<Fix> fixes_;
};

}  // namespace

std::vector<Fix> SuggestFixes(const Diagnosis& diagnosis) {
  if (diagnosis.failure) return Adviser(diagnosis, *diagnosis.failure).Advise();
  if (diagnosis.leak) return {{ToStop(*diagnosis.leak, diagnosis.gc_freed)}};
  return {};
}

}  // namespace vramtrace
