#ifndef VRAMTRACE_TOOLS_MODEL_FIX_H_
#define VRAMTRACE_TOOLS_MODEL_FIX_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/model/call_site.h"
#include "tools/model/holders.h"

namespace vramtrace {

// Why replay cannot vouch for what it found.
enum class UnverifiedReason : uint8_t {
  kNoModel,
  kDroppedEvents,
  kMissingEvents,
  kNotReproduced,
  kSettingsChanged,
  kSizedFromFreeMemory,
  kTookAnotherPath,
  kSharesMemory,
  kOnWindows,
  kDeviceUnseen,
  kTooClose,
  kUnsettledPeak,
};

// An environment variable to set, or an argument to give a library.
struct Setting {
  enum Kind : uint8_t { kVariable, kVariableSetByJob, kArgument };
  Kind kind;
  std::string name;
  std::string value;
  bool operator==(const Setting&) const = default;
};

// render/fix_text.cc has the words for each, and shows which parameters it takes.
// clang-format off
enum class FixKind : uint8_t {
  // Fragmentation.
  kAllocatorSetting, kUseAsyncAllocator, kEmptyCache, kReleaseCachedMemory, kShareGraphPool,
  kOffloadBlockers, kFreeBlockersSooner,
  // Limits.
  kSetLimit, kRaiseLimit, kRaiseLimitOption, kRemoveMemoryFraction,
  // Memory that is held elsewhere.
  kFindOtherProcesses, kGpuPerRank, kStartWhenFree, kStopProcess, kShrinkLibrary,
  kFindOtherFramework,
  // Leaks.
  kBreakCycle, kDetach, kStopKeeping,
  // Holders.
  kKeepNumber, kKeepDetached, kKeepOnHost, kEmptyHolder, kDeleteVariables, kDeleteOutput,
  kClearTraceback,
  // Capacity.
  kCheckSizes, kFewerDriverBuffers, kKeepLessAlive, kSmallerWorkload, kLoadOnCpu, kNoGrad,
  kNoGradIfInference, kCapBatch, kLeanOptimizerStep, kChunkLogits, kHalveBatch,
  kCheckpointActivations, kSmallerOptimizerState, kLowerPrecision, kFreezeLayers, kSmallerBatch,
  kSplitBatch, kSmallerEvalBatch, kEvalAccumulation, kEfficientAttention, kAutocast, kOffloadCache,
  kDecodeInSlices, kDecodeInTiles, kLargerGpu,
  // The host's memory.
  kPinLess, kUseLessRam,
  // Logs.
  kUseFreeGpu, kUpgradeTorch, kProgramAdvice,
};
// clang-format on

// A fix in the terms of a program whose logs are read. The program's format has the words.
struct ProgramAdvice {
  std::string_view kind = {};  // Empty if there is none.
  std::string_view words = {};
  bool operator==(const ProgramAdvice&) const = default;
};

// One change to a job, in its library's terms. It is what is printed, and what `fit --fix` tries.
struct JobChange {
  FixKind kind;
  std::string target = {};  // The call that takes the arguments, as in "TrainingArguments".
  std::vector<Setting> settings = {};
  // Lines to run once the model is built, which they know by this variable.
  std::string code = {};
  std::string model_variable = {};
  std::string model_type = {};
  bool keeps_results = true;
  bool operator==(const JobChange&) const = default;
};

// A fix names at most this many holders or lines.
inline constexpr size_t kMostNamed = 8;

// What backs a fix.
enum class Evidence : uint8_t { kNone, kEstimate, kReplayedRequest, kReplayedStep, kSimulated };

struct Fix {
  FixKind kind;
  // Its parameters.
  std::optional<ResolvedFrame> line = std::nullopt;
  std::optional<proto::Framework> framework = std::nullopt;
  std::vector<Setting> settings = {};
  std::string name = {};                          // Of a library or an option.
  std::optional<uint64_t> number = std::nullopt;  // A pid, a step or MiB.
  std::vector<Holder> holders = {};
  std::vector<ResolvedFrame> more_lines = {};
  std::vector<JobChange> changes = {};  // If there are any, the fix is all of them together.
  ProgramAdvice advice = {};
  // Its evidence.
  std::optional<uint64_t> room_left = std::nullopt;  // If replay got past the failure with it.
  std::optional<UnverifiedReason> unverified = std::nullopt;
  std::optional<uint64_t> saving = std::nullopt;  // An estimate.
  std::optional<uint64_t> needs = std::nullopt;   // Of the card, with the fix.
  bool passes_step = false;  // Replay also got through the rest of the step, and the next.
  bool is_simulated = false;

  bool gets_past() const { return room_left && !unverified; }
  Evidence evidence() const {
    if (is_simulated) return Evidence::kSimulated;
    if (gets_past()) return passes_step ? Evidence::kReplayedStep : Evidence::kReplayedRequest;
    return saving ? Evidence::kEstimate : Evidence::kNone;
  }
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_MODEL_FIX_H_
