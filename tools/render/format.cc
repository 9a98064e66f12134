#include "tools/render/format.h"

#include <utf8.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tools/diagnose/causes.h"

namespace vramtrace {
namespace {

std::string CoverageCaveat(const Diagnosis& diagnosis) {
  const std::string read = Counted(diagnosis.events, "whole event");
  switch (diagnosis.coverage) {
    case Coverage::kFinished:
      return {};
    case Coverage::kStillRunning:
      return "The process is still running; this is its trace so far.";
    case Coverage::kUnfinished:
      return "The trace was never closed: the process was killed or replaced, or this is a copy "
             "taken while it ran.";
    case Coverage::kTailElsewhere:
      return absl::StrCat("The trace was never closed, and its newest events are still on ",
                          diagnosis.process.host(), ". Run `vramtrace explain` there to see them.");
    case Coverage::kStopped:
      return absl::StrCat("Recording stopped after ", read, " (",
                          std::strerror(diagnosis.stop_errno), "); ", diagnosis.lost_events,
                          " more were counted as lost.");
    case Coverage::kCutOff:
      return absl::StrCat("The file is cut off; its ", read,
                          " were read. Copy it again for the rest.");
    case Coverage::kDamaged:
      return absl::StrCat("The file is damaged; the ", read, " before the damage were read.");
  }
  return {};
}

std::string GapCaveat(const proto::Gap& gap) {
  switch (gap.what()) {
    case proto::Gap::POOL_UNSEEN:
      return absl::StrCat("The framework's pool and its failures were not seen: ", gap.reason(),
                          ".");
    case proto::Gap::POOL_DETAILS:
      return absl::StrCat(
          "Sizes include rounding, and streams and limits were not seen: ", gap.reason(), ".");
    case proto::Gap::PYTHON_STACKS:
      return absl::StrCat("Python lines were not seen: ", gap.reason(), ".");
    case proto::Gap::POOL_REFUSALS:
      return absl::StrCat(
          "The framework's own pool was not seen, only the layers under it: ", gap.reason(), ".");
    case proto::Gap::OTHER_PROCESSES:
      return absl::StrCat("Other processes were not seen: ", gap.reason(), ".");
    case proto::Gap::DRIVER_CALLS:
      return absl::StrCat("Some calls to CUDA were not seen: ", gap.reason(), ".");
    case proto::Gap::SETTINGS:
      return "The job changed its allocator's settings while it ran; the new ones were not seen.";
    case proto::Gap::SNAPSHOT:
    case proto::Gap::HISTORY:
      return gap.reason();
    default:
      return absl::StrCat("Something was not seen: ", gap.reason(), ".");
  }
}

// What NVML counts as this process's, and no event or context accounts for.
uint64_t UnexplainedBytes(const Diagnosis& diagnosis) {
  const auto& device = diagnosis.peak;
  if (!device || !device->total_bytes || !device->latest) return 0;
  const DeviceUsage& sample =
      diagnosis.failure ? diagnosis.failure->state.usage : *device->latest;
  const uint64_t bytes =
      SaturatingSub(sample.own.value_or(0),
             sample.stats.outside_pools() + sample.stats.reserved + sample.stats.managed);
  return sample.own_pid != 0 && bytes > LargestContext(*device->total_bytes) ? bytes : 0;
}

}  // namespace

std::string_view NameOf(CauseKind kind) {
  switch (kind) {
    case CauseKind::kOversizedRequest:
      return "oversized_request";
    case CauseKind::kOtherProcess:
      return "other_process";
    case CauseKind::kHostOom:
      return "host_oom";
    case CauseKind::kLimit:
      return "limit";
    case CauseKind::kNonFramework:
      return "non_framework";
    case CauseKind::kFragmentation:
      return "fragmentation";
    case CauseKind::kLeak:
      return "leak";
    case CauseKind::kCapacity:
      return "capacity";
    case CauseKind::kNoGpuOom:
      return "no_gpu_oom";
    case CauseKind::kUndetermined:
      return "undetermined";
  }
  return {};
}

std::string_view NameOf(Outcome outcome) {
  switch (outcome) {
    case Outcome::kFatal:
      return "fatal";
    case Outcome::kUnknown:
      return "unknown";
    case Outcome::kSurvived:
      return "survived";
  }
  return {};
}

std::string_view NameOf(Coverage coverage) {
  switch (coverage) {
    case Coverage::kFinished:
      return "finished";
    case Coverage::kStillRunning:
      return "still_running";
    case Coverage::kUnfinished:
      return "unfinished";
    case Coverage::kTailElsewhere:
      return "tail_elsewhere";
    case Coverage::kStopped:
      return "stopped";
    case Coverage::kCutOff:
      return "cut_off";
    case Coverage::kDamaged:
      return "damaged";
  }
  return {};
}

std::string_view NameOf(Category category) {
  constexpr std::array<std::string_view, CategoryTotals::kSize> kNames = {
      "parameters",  "gradients",  "optimizer_state", "activations",
      "temporaries", "workspaces", "unknown"};
  return kNames[static_cast<size_t>(category)];
}

std::string WordsFor(Category category) {
  std::string words(NameOf(category));
  std::ranges::replace(words, '_', ' ');
  return words;
}

std::string WordsFor(UnverifiedReason unverified) {
  switch (unverified) {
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
      return "a request that was refused earlier would be served, so the job would go another way";
    case UnverifiedReason::kSharesMemory:
      return "the job uses IPC or a pool of its own, which expandable segments can break";
    case UnverifiedReason::kOnWindows:
      return "the job ran on Windows, where PyTorch may ignore expandable segments";
    case UnverifiedReason::kDeviceUnseen:
      return "the input does not show the device, or what its context and libraries take";
    case UnverifiedReason::kTooClose:
      return "the answer changes with a few megabytes, the driver's addresses or the timing of "
             "streams";
    case UnverifiedReason::kUnsettledPeak:
      return "the peak moves by over 0.5% with the driver's addresses or the timing of streams, "
             "though whether it fits does not";
  }
  return {};
}

bool HasShortfall(const Diagnosis& diagnosis) {
  const CauseKind lead = diagnosis.causes.front().kind;
  return diagnosis.configs.shortfall && std::ranges::none_of(diagnosis.fixes, &Fix::is_checked) &&
         (lead == CauseKind::kCapacity || lead == CauseKind::kFragmentation);
}

std::string FormatBytes(uint64_t bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto amount = static_cast<double>(bytes);
  size_t unit = 0;
  for (; std::round(amount) >= 1024; ++unit) amount /= 1024;
  return absl::StrFormat("%.*g %s", amount < 999.5 ? 3 : 4, amount, kUnits[unit]);
}

std::string FormatTime(int64_t time_us) {
  const int64_t seconds = time_us / 1'000'000;
  if (seconds < 60) return absl::StrFormat("%.3f s", static_cast<double>(time_us) / 1e6);
  return absl::StrFormat("%d:%02d:%02d", seconds / 3600, seconds / 60 % 60, seconds % 60);
}

std::string Counted(uint64_t count, std::string_view noun) {
  return absl::StrCat(count, " ", std::string(noun), count == 1 ? "" : "s");
}

std::string Printable(std::string_view text) {
  // The space makes a sequence that is cut short an invalid one, which is replaced, not thrown at.
  std::u32string characters = utf8::utf8to32(utf8::replace_invalid(std::string(text) + " "));
  characters.pop_back();
  std::string printable;
  for (const char32_t character : characters) {
    if (character < 0x20 || (character >= 0x7f && character < 0xa0)) {
      absl::StrAppendFormat(&printable, "\\x%02x", static_cast<uint32_t>(character));
    } else {
      utf8::append(character, printable);
    }
  }
  return printable;
}

std::string JoinLines(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) absl::StrAppend(&text, Printable(line), "\n");
  return text;
}

std::vector<std::string> Notes(const Diagnosis& diagnosis) {
  std::vector<std::string> caveats;
  if (diagnosis.coverage != Coverage::kFinished) caveats.push_back(CoverageCaveat(diagnosis));
  if (diagnosis.lost_events != 0 && diagnosis.coverage != Coverage::kStopped) {
    caveats.push_back(
        absl::StrCat(Counted(diagnosis.lost_events, "event"),
                     " could not be recorded: made in a signal handler, or on a GPU numbered ",
                     kMaxDevices, " or higher."));
  }
  if (diagnosis.dropped_events != 0) {
    caveats.push_back(absl::StrCat("The first ", diagnosis.dropped_events, " events were dropped",
                                   diagnosis.keeps_peaks_and_failures
                                       ? ", but for those around the peaks and the latest failures"
                                       : ", and a peak or a failure may be among them",
                                   ". Steps are counted after them."));
  }
  for (const proto::Gap& gap : diagnosis.gaps) {
    // Most jobs lose nothing without CUPTI, and neighbours matter only to one that failed.
    const bool matters = gap.what() != proto::Gap::CUPTI &&
                         (gap.what() != proto::Gap::OTHER_PROCESSES || diagnosis.failure);
    if (matters) caveats.push_back(GapCaveat(gap));
  }
  if (const uint64_t bytes = UnexplainedBytes(diagnosis);
      bytes != 0 &&
      std::ranges::count(diagnosis.gaps, kCuptiNotAskedFor, &proto::Gap::reason) != 0) {
    caveats.push_back(absl::StrCat(
        "No recorded call explains ", FormatBytes(bytes),
        " of this process's GPU memory. `vramtrace run --cupti` may show what takes it."));
  }
  for (const DeviceSummary& device : diagnosis.devices) {
    if (device.most_unbacked == 0) continue;
    caveats.push_back(absl::StrCat(
        "Up to ", FormatBytes(device.most_unbacked), " of the pool's segments on GPU ",
        device.ordinal, " had no driver event, so other driver calls may be missing too."));
  }
  return caveats;
}

}  // namespace vramtrace
