#include "tools/render/fix_text.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "tools/base/shell_quote.h"
#include "tools/render/change_text.h"
#include "tools/render/format.h"
#include "tools/render/holder_text.h"
#include "tools/render/locations.h"

namespace vramtrace {
namespace {

using absl::StrCat;
using enum FixKind;

constexpr size_t kMaxFixes = 3;

struct Wording {
  FixKind kind;
  std::string_view name;
  // $0 is the fix's line, $1 its number, $2 its name, $3 its settings, $4 its holders, and $5 the
  // lines that add to those. It is empty where a JobChange has the words.
  const char* text;
  std::optional<proto::Framework> framework = std::nullopt;
};

constexpr auto kWordings = std::to_array<Wording>({
    {kAllocatorSetting, "allocator_setting", "$3"},
    {kUseAsyncAllocator, "use_async_allocator",
     "cupy.cuda.set_allocator(cupy.cuda.MemoryAsyncPool().malloc)", proto::CUPY},
    {kUseAsyncAllocator, "use_async_allocator",
     "rmm.mr.set_current_device_resource(rmm.mr.CudaAsyncMemoryResource())", proto::RMM},
    {kEmptyCache, "empty_cache", "call torch.cuda.empty_cache() before $0"},
    {kReleaseCachedMemory, "release_cached_memory",
     "call torch.cuda.empty_cache() before the line that failed", proto::PYTORCH},
    {kReleaseCachedMemory, "release_cached_memory",
     "synchronize, then call cudaMemPoolTrimTo before the line that failed", proto::STREAM_ORDERED},
    {kReleaseCachedMemory, "release_cached_memory",
     "call cupy.get_default_memory_pool().free_all_blocks() before the line that failed",
     proto::CUPY},
    {kReleaseCachedMemory, "release_cached_memory",
     "give RMM a smaller initial_pool_size and a maximum_pool_size", proto::RMM},
    {kShareGraphPool, "share_graph_pool",
     "capture CUDA graphs that never run at once with one pool=torch.cuda.graph_pool_handle()"},
    {kOffloadBlockers, "offload_blockers", "move what $0 allocates to the CPU, or do not keep it"},
    {kFreeBlockersSooner, "free_blockers_sooner",
     "free what $0 allocates sooner, move it to the CPU, or allocate it up front"},
    {kSetLimit, "set_limit", "$3"},
    {kSetLimit, "set_limit", "raise TensorFlow's memory_limit to $1", proto::TENSORFLOW},
    {kRaiseLimit, "raise_limit", "raise or remove torch.cuda.set_per_process_memory_fraction",
     proto::PYTORCH},
    {kRaiseLimit, "raise_limit",
     "raise or remove TensorFlow's memory_limit or per_process_gpu_memory_fraction",
     proto::TENSORFLOW},
    {kRaiseLimit, "raise_limit", "raise XLA_PYTHON_CLIENT_MEM_FRACTION, which is 0.75 unless set",
     proto::JAX},
    {kRaiseLimit, "raise_limit", "raise or remove CUPY_GPU_MEMORY_LIMIT or the pool's set_limit",
     proto::CUPY},
    {kRaiseLimit, "raise_limit", "raise RMM's maximum_pool_size or arena_size", proto::RMM},
    {kRaiseLimitOption, "raise_limit_option", "raise $2"},
    {kRemoveMemoryFraction, "remove_memory_fraction",
     "remove the call of torch.cuda.set_per_process_memory_fraction"},
    {kFindOtherProcesses, "find_other_processes",
     "run $2 on the host to see what else uses the GPU, or choose a free GPU with "
     "CUDA_VISIBLE_DEVICES"},
    {kGpuPerRank, "gpu_per_rank",
     "give each rank a GPU of its own before it first uses CUDA, and load checkpoints onto the "
     "CPU"},
    {kStartWhenFree, "start_when_free",
     "start the job while the GPU is free, or choose a free GPU with CUDA_VISIBLE_DEVICES"},
    {kStopProcess, "stop_process",
     "stop or wait for pid $1, or choose a free GPU with CUDA_VISIBLE_DEVICES"},
    {kShrinkLibrary, "shrink_library", "make $2 allocate less, or free its memory sooner"},
    {kFindOtherFramework, "find_other_framework",
     "look for a second framework or engine in this process, and make it allocate less"},
    {kBreakCycle, "break_cycle",
     "break the reference cycle that holds what $0 allocates, or call gc.collect() in each step"},
    {kDetach, "detach",
     "keep .item() or .detach().cpu() of what comes from $0, not a tensor that holds its autograd "
     "graph"},
    {kStopKeeping, "stop_keeping",
     "stop keeping what $0 allocates in each step, or move it to the CPU"},
    {kKeepNumber, "keep_number", "put .item() in $4, not the tensor$5"},
    {kKeepDetached, "keep_detached", "put .detach() in $4, not the tensor with its graph$5"},
    {kKeepOnHost, "keep_on_host",
     "put .detach().cpu() of each tensor in $4, or do not keep them$5"},
    {kEmptyHolder, "empty_holder", "stop adding to $4, or keep copies in the host's RAM there$5"},
    {kDeleteVariables, "delete_variables",
     "delete $4 before the line that failed, and call gc.collect()"},
    {kDeleteOutput, "delete_output", "run %xdel $2, and call gc.collect()"},
    {kClearTraceback, "clear_traceback",
     "run 1/0, so that Python forgets the last error, and call gc.collect()"},
    {kCheckSizes, "check_sizes",
     "check the sizes on the line that failed, or do its work in chunks"},
    {kFewerDriverBuffers, "fewer_driver_buffers",
     "allocate fewer, larger buffers and divide them, or allocate in multiples of 2 MiB"},
    {kKeepLessAlive, "keep_less_alive",
     "keep fewer tensors alive at once, starting with the lines that hold the most at the peak"},
    {kSmallerWorkload, "smaller_workload",
     "use a smaller batch, smaller inputs or a smaller model"},
    {kLoadOnCpu, "load_on_cpu", "pass map_location=\"cpu\" to the load at $0"},
    {kNoGrad, "no_grad", "run $0 under torch.no_grad()"},
    {kNoGradIfInference, "no_grad_if_inference",
     "if no backward pass is to follow, run $0 under torch.no_grad()"},
    {kCapBatch, "cap_batch",
     "truncate the longest inputs, or bucket them by length: step $1 is far larger than the "
     "others"},
    {kLeanOptimizerStep, "lean_optimizer_step", "give the optimizer foreach=False or fused=True"},
    {kChunkLogits, "chunk_logits", "compute the logits and their loss in four or more chunks"},
    {kHalveBatch, "halve_batch", "halve the batch size, and accumulate gradients over two steps"},
    {kCheckpointActivations, "checkpoint_activations", "turn on activation checkpointing"},
    {kSmallerOptimizerState, "smaller_optimizer_state",
     "use an optimizer with less state (8-bit Adam, Adafactor), or shard it"},
    {kLowerPrecision, "lower_precision",
     "load the model in lower precision (bfloat16 for float32, 8-bit for 16-bit), or shard it"},
    {kFreezeLayers, "freeze_layers", "freeze half of the layers, or train adapters (LoRA) instead"},
    {kSmallerBatch, "smaller_batch", ""},
    {kSplitBatch, "split_batch", ""},
    {kSmallerEvalBatch, "smaller_eval_batch", ""},
    {kEvalAccumulation, "eval_accumulation", ""},
    {kEfficientAttention, "efficient_attention", ""},
    {kAutocast, "autocast", ""},
    {kOffloadCache, "offload_cache", ""},
    {kDecodeInSlices, "decode_in_slices", ""},
    {kDecodeInTiles, "decode_in_tiles", ""},
    {kLargerGpu, "larger_gpu",
     "use a larger GPU, or shard the model (FSDP, ZeRO) or quantize it; none of the options that "
     "we know is enough"},
    {kPinLess, "pin_less", "use less pinned host memory, or give the job more RAM"},
    {kUseLessRam, "use_less_ram",
     "give the job more RAM, or have it use less: fewer data-loading workers, less prefetching, or "
     "a data set that is read as it is needed"},
    {kUseFreeGpu, "use_free_gpu", "use a GPU that was free: $3"},
    {kUpgradeTorch, "upgrade_torch",
     "upgrade to PyTorch 2.1 or later, and set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"},
    {kProgramAdvice, "program_advice", ""},
});

std::string Backing(const Fix& fix) {
  switch (fix.evidence()) {
    case Evidence::kSimulated:
      return StrCat("simulated: the job then fits, in ", FormatBytes(fix.needs.value_or(0)));
    case Evidence::kReplayedStep:
      return "checked by replay";
    case Evidence::kReplayedRequest:
      return "gets past this request only";
    case Evidence::kEstimate:
      return fix.needs ? StrCat("estimate: it then needs about ", FormatRoughly(*fix.needs))
                       : StrCat("estimate: saves ", FormatBytes(fix.saving.value_or(0)));
    case Evidence::kNone:
      break;
  }
  return "not checked";
}

// A line of the fix, with its code below it.
void AddFix(const Fix& fix, bool is_first, Lines& lines) {
  const std::string words = ": " + WordsFor(fix);
  if (!is_first) {
    lines.push_back(Indented({Role::kFix, "", StrCat("Or (", Backing(fix), ")", words)}));
  } else if (fix.evidence() == Evidence::kReplayedStep) {
    lines.emplace_back(Role::kFix, "Fix, checked by replay", words);
  } else {
    lines.emplace_back(Role::kFix, fix.is_simulated ? "Fix" : "Fix to try",
                       StrCat(" (", Backing(fix), ")", words));
  }
  for (const JobChange& change : fix.changes) {
    for (const absl::string_view line : absl::StrSplit(change.code, '\n', absl::SkipEmpty()))
      lines.push_back(Indented({Role::kFix, "", std::string(line)}, 2));
  }
  if (const std::string caveat = CaveatOf(fix.changes); !caveat.empty())
    lines.push_back(Indented({Role::kFix, "", caveat}, is_first ? 1 : 2));
}

}  // namespace

std::string_view NameOf(FixKind kind) {
  const auto* wording = std::ranges::find(kWordings, kind, &Wording::kind);
  return wording != kWordings.end() ? wording->name : "";
}

std::string_view NameOf(Evidence evidence) {
  return std::array{"none", "estimate", "replayed_request", "replayed_step", "simulated"}.at(
      static_cast<size_t>(evidence));
}

std::string WordsFor(const Fix& fix) {
  if (!fix.changes.empty()) return WordsFor(fix.changes);
  if (fix.kind == kProgramAdvice) return std::string(fix.advice.words);
  const auto* wording = std::ranges::find_if(kWordings, [&fix](const Wording& each) {
    return each.kind == fix.kind && each.framework == fix.framework;
  });
  if (wording == kWordings.end()) return std::string(NameOf(fix.kind));
  std::vector<std::string> lines;
  for (const Holder& holder : fix.holders) {
    const std::string line = holder.line ? FormatLocation(*holder.line) : "";
    if (holder.line && !std::ranges::contains(lines, line)) lines.push_back(line);
  }
  std::string places = FormatLine(fix.line);
  for (const ResolvedFrame& line : fix.more_lines)
    absl::StrAppend(&places, " and ", FormatLine(line));
  return absl::Substitute(wording->text, places, fix.number.value_or(0), fix.name,
                          WordsFor(fix.settings), FormatHolders(fix.holders, false, kMostNamed),
                          lines.empty() ? "" : ", at " + absl::StrJoin(lines, " and "));
}

std::string WordsFor(const std::vector<Setting>& settings) {
  return absl::StrJoin(settings, " ", [](std::string* out, const Setting& setting) {
    const auto& [kind, name, value] = setting;
    // The script would undo a variable that the shell sets.
    *out += kind == Setting::kVariableSetByJob
                ? StrCat("where the job sets it, os.environ[\"", name, "\"] = \"",
                         absl::CEscape(value), "\"")
            : kind == Setting::kArgument ? StrCat("in the script, ", name, "=", value)
                                         : StrCat(name, "=", ShellQuote(value));
  });
}

std::string WordsFor(UnverifiedReason reason) {
  switch (reason) {
    case UnverifiedReason::kNoModel:
      return "replay has no model of what this changes";
    case UnverifiedReason::kDroppedEvents:
      return "the events at the start of the run are missing";
    case UnverifiedReason::kMissingEvents:
      return "the trace lacks some events, or their sizes and streams";
    case UnverifiedReason::kNotReproduced:
      return "the model of the allocator does not reproduce this trace";
    case UnverifiedReason::kSettingsChanged:
      return "the job changed the allocator's settings while it ran";
    case UnverifiedReason::kSizedFromFreeMemory:
      return "the job asks how much memory is free, and may size its requests by the answer";
    case UnverifiedReason::kTookAnotherPath:
      return "a request that failed earlier would now succeed, so the job would take another path";
    case UnverifiedReason::kSharesMemory:
      return "the job uses IPC or a pool of its own, which expandable segments can break";
    case UnverifiedReason::kOnWindows:
      return "the job ran on Windows, where PyTorch may ignore expandable segments";
    case UnverifiedReason::kDeviceUnseen:
      return "the input does not show the GPU, or what its context and libraries take";
    case UnverifiedReason::kTooClose:
      return "the answer changes with a few megabytes, the driver's addresses or the timing of "
             "streams";
    case UnverifiedReason::kUnsettledPeak:
      return "the peak moves by over 0.5% with the driver's addresses or the timing of streams, "
             "though whether it fits does not";
  }
  return {};
}

Lines FixLines(const Diagnosis& diagnosis) {
  Lines lines;
  // Where the whole need is known, what one request lacked would only mislead.
  if (diagnosis.shortfall && !diagnosis.NeedsLargerCard()) {
    lines.emplace_back(
        Role::kWarning, "No allocator setting helps",
        StrCat(": you are ", FormatBytes(*diagnosis.shortfall), " short at this request."));
  }
  Append(FixLines(diagnosis.fixes), lines);
  return lines;
}

Lines FixLines(const std::vector<Fix>& fixes) {
  Lines lines;
  std::optional<UnverifiedReason> explained;
  for (const Fix& fix : fixes | std::views::take(kMaxFixes)) {
    AddFix(fix, &fix == &fixes.front(), lines);
    if (fix.unverified && std::exchange(explained, fix.unverified) != fix.unverified) {
      lines.push_back(Indented(
          {Role::kFix, "", StrCat("Not checked because ", WordsFor(*fix.unverified), ".")}, 2));
    }
  }
  return lines;
}

}  // namespace vramtrace
