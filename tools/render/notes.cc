#include "tools/render/notes.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "tools/render/format.h"

namespace vramtrace {
namespace {

std::string CoverageNote(const ProcessInfo& info) {
  const std::string read = Counted(info.events, "whole event");
  switch (info.coverage) {
    case Coverage::kFinished:
      return {};
    case Coverage::kStillRunning:
      return "The process is still running; this is its trace so far.";
    case Coverage::kUnfinished:
      return "The trace was never closed: the process was killed or replaced, or this is a copy "
             "taken while it ran.";
    case Coverage::kTailElsewhere:
      return absl::StrCat(
          "The trace was never closed, and its newest events are not here. They are in "
          "a hidden .tail file beside the original, or still on ",
          info.process.host(), ". Run `vramtrace explain` there to see them.");
    case Coverage::kStopped:
      return absl::StrCat("Recording stopped after ", read, " (", std::strerror(info.stop_errno),
                          "); ", info.lost_events, " more were counted as lost.");
    case Coverage::kCutOff:
      return absl::StrCat("The file is cut off; its ", read,
                          " were read. Copy it again for the rest.");
    case Coverage::kDamaged:
      return absl::StrCat("The file is damaged; the ", read, " before the damage were read.");
  }
  return {};
}

std::string GapNote(const proto::Gap& gap) {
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
    case proto::Gap::CHILD:
      return absl::StrCat("A child process failed, and ", gap.reason(),
                          ". To trace one, pass it LD_PRELOAD and the VRAMTRACE_ variables.");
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
  const auto& device = diagnosis.main_device;
  if (!device || !device->total_bytes || !device->latest) return 0;
  const DeviceUsage& sample = diagnosis.failure ? diagnosis.failure->state.usage : *device->latest;
  const uint64_t bytes =
      SaturatingSub(sample.own.value_or(0),
                    sample.stats.outside_pools() + sample.stats.reserved + sample.stats.managed);
  return sample.own_pid != 0 && bytes > LargestContext(*device->total_bytes) ? bytes : 0;
}

std::vector<std::string> LogNotes(const Diagnosis& diagnosis, const logs::LogFacts& log,
                                  const logs::LoggedFailure& oom) {
  std::vector<std::string> notes;
  if (log.relies_on_table && diagnosis.Blames(CauseKind::kOtherProcess)) {
    notes.push_back(
        absl::StrCat("This takes the table in the log to show the GPU without this job",
                     oom.device ? "" : ", and the job to have used GPU 0",
                     ". If the job was still running, as a notebook is, that memory may "
                     "be its own."));
  }
  if (oom.limit_is_automatic && !oom.on_host && !oom.total) {
    if (!oom.limit && diagnosis.Blames(CauseKind::kUndetermined)) {
      notes.emplace_back(
          "Run `nvidia-smi` first. The pool gets only what is free as the job starts, so another "
          "process on the GPU can make a small job fail.");
      if (oom.dump.chunks.empty()) {
        notes.emplace_back("If no dump was printed at all, set TF_CPP_MIN_LOG_LEVEL=0.");
      }
    } else if (oom.limit && !oom.compiler_budget) {
      notes.push_back(
          absl::StrCat("The pool's limit was ", FormatBytes(*oom.limit),
                       ". If the GPU has much more, a configured cap or another process "
                       "made it that small; `nvidia-smi` tells which."));
    }
  }
  if (oom.is_retry) {
    notes.emplace_back("A pool that is refused tries again for less, so the job may have run on.");
  }
  return notes;
}

}  // namespace

std::vector<std::string> CoverageNotes(const ProcessInfo& info) {
  std::vector<std::string> notes;
  if (info.coverage != Coverage::kFinished) notes.push_back(CoverageNote(info));
  if (info.lost_events != 0 && info.coverage != Coverage::kStopped) {
    notes.push_back(
        absl::StrCat(Counted(info.lost_events, "event"),
                     " could not be recorded: made in a signal handler, or on a GPU numbered ",
                     kMaxDevices, " or higher."));
  }
  if (info.dropped_events != 0) {
    notes.push_back(absl::StrCat("The first ", info.dropped_events, " events were dropped",
                                 info.keeps_peaks_and_failures
                                     ? ", apart from those around the peaks and the latest failures"
                                     : ", and a peak or a failure may be among them",
                                 "."));
  }
  for (const proto::Gap& gap : info.gaps) {
    // Most jobs lose nothing without CUPTI, and other processes matter only to one that failed.
    if (gap.what() != proto::Gap::CUPTI && gap.what() != proto::Gap::OTHER_PROCESSES)
      notes.push_back(GapNote(gap));
  }
  return notes;
}

std::vector<std::string> Notes(const Diagnosis& diagnosis) {
  if (diagnosis.log && diagnosis.log->failure)
    return LogNotes(diagnosis, *diagnosis.log, *diagnosis.log->failure);
  std::vector<std::string> notes = CoverageNotes(diagnosis);
  for (const proto::Gap& gap : diagnosis.gaps) {
    if (diagnosis.failure && gap.what() == proto::Gap::OTHER_PROCESSES)
      notes.push_back(GapNote(gap));
  }
  if (const uint64_t bytes = UnexplainedBytes(diagnosis);
      bytes != 0 && std::ranges::contains(diagnosis.gaps, kCuptiNotAskedFor, &proto::Gap::reason)) {
    notes.push_back(absl::StrCat(
        "No recorded call explains ", FormatBytes(bytes),
        " of this process's GPU memory. `vramtrace run --cupti` may show what takes it."));
  }
  if (diagnosis.holders_may_be_missing && (diagnosis.failure || diagnosis.trends.leak)) {
    notes.emplace_back(
        "Python's heap was too large to search in full, so some holders may be missing.");
  }
  for (const DeviceSummary& device : diagnosis.devices) {
    if (device.most_unbacked == 0) continue;
    notes.push_back(absl::StrCat(
        "Up to ", FormatBytes(device.most_unbacked), " of the pool's segments on GPU ",
        device.ordinal,
        " came from no recorded call to the driver, so other such calls may be missing too."));
  }
  return notes;
}

}  // namespace vramtrace
