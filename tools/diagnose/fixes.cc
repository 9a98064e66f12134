#include "tools/diagnose/fixes.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "tools/diagnose/causes.h"
#include "tools/replay/frameworks.h"
#include "tools/replay/torch_rules.h"

namespace vramtrace {
namespace {

using absl::StrCat;
using Changes = std::vector<std::string>;

Changes ForFragmentation(const Diagnosis& diagnosis, const Failure& failure) {
  const proto::Framework framework = failure.pool.value_or(proto::PYTORCH);
  const FrameworkFacts& facts = FactsOf(framework);
  const bool is_torch = framework == proto::PYTORCH;
  Changes changes;
  if (!failure.evidence.refused_by_pool && (!is_torch || failure.releasable != 0)) {
    changes.emplace_back(facts.to_share_device);
  } else if (!is_torch) {
    changes.emplace_back(facts.to_avoid_holes);
  }
  if (!diagnosis.fragmentation) return changes;
  if (is_torch && !failure.is_expandable) {
    changes.push_back(
        TorchOptions(diagnosis.process).AssignmentWith("expandable_segments", "True"));
  }
  const auto& user = diagnosis.fragmentation->pins.front().site.user;
  if (user && user->frame.line() != 0) {
    changes.push_back(StrCat("free what ", user->short_path, ":", user->frame.line(),
                             " allocates sooner, move it to the CPU, or allocate it up front"));
  }
  return changes;
}

Changes ForLimit(const Diagnosis& diagnosis, const Failure& failure) {
  const proto::Framework framework = failure.pool.value_or(proto::PYTORCH);
  if (framework == proto::PYTORCH &&
      TorchOptions(diagnosis.process).Get("per_process_memory_fraction")) {
    return {"raise or remove the allocator option per_process_memory_fraction"};
  }
  // JAX refuses to start with both of its names set.
  if (framework == proto::JAX && VariableOf(diagnosis.process, "XLA_CLIENT_MEM_FRACTION")) {
    return {"raise XLA_CLIENT_MEM_FRACTION"};
  }
  return {std::string(FactsOf(framework).to_raise_limit)};
}

Changes ForOtherProcess(const Failure& failure) {
  const Occupancy& crowding = CrowdingOf(failure.evidence);
  const std::string elsewhere = "choose a free GPU with CUDA_VISIBLE_DEVICES";
  if (crowding.listed.empty() || crowding.unlisted > crowding.listed.front().bytes) {
    return {StrCat("run `nvidia-smi` on the host to see who else is on the GPU, or ", elsewhere)};
  }
  const Neighbour& largest = crowding.listed.front();
  if (largest.rank) {
    return {
        "give each rank a GPU of its own before it first uses CUDA, and load checkpoints onto the "
        "CPU"};
  }
  if (&crowding != &failure.evidence.occupancy) {
    return {StrCat("start the job while the GPU is free, or ", elsewhere)};
  }
  return {StrCat("stop or wait for pid ", largest.pid, ", or ", elsewhere)};
}

Changes ForNonFramework(const Failure& failure) {
  const PoolFigures* largest = nullptr;
  for (const PoolFigures& pool : failure.pools) {
    if (pool.framework == failure.pool || pool.figures.borrowed != 0) continue;
    if (largest == nullptr || pool.figures.cached() > largest->figures.cached()) largest = &pool;
  }
  const uint64_t held = failure.holders.empty() ? 0 : failure.holders.front().bytes;
  if (largest != nullptr && largest->figures.cached() > held) {
    return {std::string(FactsOf(largest->framework).to_share_device)};
  }
  if (held == 0) return {};
  return {
      StrCat("make ", failure.holders.front().library, " take less, or free its memory sooner")};
}

Changes For(CauseKind cause, const Diagnosis& diagnosis, const Failure& failure) {
  switch (cause) {
    case CauseKind::kFragmentation:
      return ForFragmentation(diagnosis, failure);
    case CauseKind::kLimit:
      return ForLimit(diagnosis, failure);
    case CauseKind::kOtherProcess:
      return ForOtherProcess(failure);
    case CauseKind::kNonFramework:
      return ForNonFramework(failure);
    case CauseKind::kOversizedRequest:
      return {"check the sizes on the line that failed, or do its work in pieces"};
    case CauseKind::kCapacity:
      return {"keep less alive at once, starting with the largest owners at the peak"};
    case CauseKind::kHostOom:
      return {"pin less host memory, or give the job more RAM"};
    case CauseKind::kNoGpuOom:
    case CauseKind::kUndetermined:
      break;
  }
  return {};
}

}  // namespace

std::vector<Fix> SuggestFixes(const Diagnosis& diagnosis) {
  std::vector<Fix> fixes;
  if (!diagnosis.failure) return fixes;
  for (const Cause& cause : diagnosis.causes) {
    for (const std::string& change : For(cause.kind, diagnosis, *diagnosis.failure)) {
      if (!change.empty()) fixes.push_back({change});
    }
  }
  return fixes;
}

}  // namespace vramtrace
