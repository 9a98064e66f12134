#include "tools/diagnose/fixes.h"

#include "absl/strings/str_cat.h"

namespace vramtrace {
namespace {

void AddFragmentationFixes(const Diagnosis& diagnosis, const Failure& failure,
                           const TorchOptions& options, bool uses_expandable_segments,
                           std::vector<Fix>& fixes) {
  if (!failure.evidence.refused_by_pool && failure.releasable != 0) {
    fixes.push_back({"call torch.cuda.empty_cache() before the line that failed"});
  }
  if (!diagnosis.fragmentation) return;
  if (!uses_expandable_segments) {
    fixes.push_back({options.AssignmentWith("expandable_segments", "True")});
  }
  if (const auto& user = diagnosis.fragmentation->pins.front().site.user) {
    fixes.push_back(
        {absl::StrCat("free what ", user->short_path, ":", user->frame.line(),
                      " allocates sooner, move it to the CPU, or allocate it up front")});
  }
}

}  // namespace

std::vector<Fix> SuggestFixes(const Diagnosis& diagnosis, const TorchOptions& options,
                              bool uses_expandable_segments) {
  std::vector<Fix> fixes;
  if (!diagnosis.failure) return fixes;
  for (const Cause& cause : diagnosis.causes) {
    switch (cause.kind) {
      case CauseKind::kFragmentation:
        AddFragmentationFixes(diagnosis, *diagnosis.failure, options, uses_expandable_segments,
                              fixes);
        break;
      case CauseKind::kLimit:
        fixes.push_back({options.Get("per_process_memory_fraction")
                             ? "raise or remove the allocator option per_process_memory_fraction"
                             : "raise or remove torch.cuda.set_per_process_memory_fraction"});
        break;
      case CauseKind::kOversizedRequest:
        fixes.push_back({"check the sizes on the line that failed, or do its work in pieces"});
        break;
      case CauseKind::kCapacity:
        fixes.push_back({"keep less alive at once, starting with the largest owners at the peak"});
        break;
      case CauseKind::kNonFramework:
      case CauseKind::kNoGpuOom:
      case CauseKind::kUndetermined:
        break;
    }
  }
  return fixes;
}

}  // namespace vramtrace
