#include "tools/render/log_text.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "tools/render/advice_text.h"
#include "tools/render/ledger_text.h"
#include "tools/render/log_reasons.h"
#include "tools/render/verdict_text.h"
#include "tools/render/format.h"

namespace vramtrace {
namespace {

using absl::StrCat;
using logs::Answer;
using logs::ParsedOom;
using Kind = logs::OtherError::Kind;
using Lines = std::vector<std::string>;

constexpr size_t kMaxPinLines = 3;
constexpr size_t kMaxDeviceLines = 8;

std::string FormatLocation(const proto::Frame& line) {
  return StrCat(line.file().substr(line.file().rfind('/') + 1), ":", line.line());
}

bool Has(const Answer& answer, CauseKind kind) {
  return std::ranges::count(answer.diagnosis.causes, kind, &Cause::kind) != 0;
}

std::string RequestLine(const ParsedOom& oom, const Failure& failure) {
  if (!oom.request) return StrCat("The log says: ", oom.quote);
  return StrCat(oom.user_line ? FormatLocation(*oom.user_line) : failure.api, " asked for ",
                FormatBytes(*oom.request),
                oom.tensor.empty() ? "" : StrCat(", for a tensor of ", oom.tensor), ".");
}

void AddPins(const Fragmentation& fragmentation, Lines& lines) {
  for (const BlockingGroup& blockers :
       std::span(fragmentation.blockers).first(std::min(fragmentation.blockers.size(), kMaxPinLines))) {
    lines.push_back(StrCat("Pins: ", Counted(blockers.blocks.size(), "block"), " (",
                           FormatBytes(blockers.bytes), ")", blockers.site.operation ? " " : "",
                           FormatInnerLocation(blockers.site), ", from 0x",
                           absl::Hex(blockers.blocks.front().address), ", stranding ",
                           FormatBytes(blockers.unusable_bytes), "."));
  }
}

std::string Fate(const Answer& answer, const ParsedOom& oom) {
  const std::string failure =
      StrCat("failure", oom.label.rank ? StrCat(" on rank ", *oom.label.rank) : "");
  std::string fate =
      oom.outcome() == Outcome::kUnknown
          ? StrCat("The log does not show whether the ", failure, " was fatal.")
          : StrCat("The ", failure, " was ", std::string(NameOf(oom.outcome())), ".");
  const FailureCounts& counts = answer.facts.counts;
  if (const uint64_t others = SaturatingSub(counts.fatal + counts.survived + counts.unknown, 1)) {
    absl::StrAppend(&fate, " The log has ", Counted(others, "other failure"), ".");
  }
  return fate;
}

Lines FailureLines(const Answer& answer, const ParsedOom& oom, const Failure& failure) {
  const Diagnosis& diagnosis = answer.diagnosis;
  const std::string place = oom.on_host  ? "the host"
                            : oom.device ? StrCat("GPU ", *oom.device)
                                            : "a GPU";
  Lines lines = {StrCat("Out of memory on ", place, ": ", CauseNames(diagnosis), ".")};
  if (oom.request || oom.names_no_size) lines.push_back(RequestLine(oom, failure));
  if (oom.request && oom.on_host) lines.push_back(StrCat("The log says: ", oom.quote));
  for (const std::string& reason : LogReasons(answer, oom, failure)) lines.push_back(reason);
  if (diagnosis.fragmentation) AddPins(*diagnosis.fragmentation, lines);
  for (const std::string& fix : FixLines(diagnosis)) lines.push_back(fix);
  return lines;
}

std::string Opening(Kind kind) {
  switch (kind) {
    case Kind::kException:
    case Kind::kMessage:
      return "Not a GPU out-of-memory: the log shows no failed allocation. The real error is:";
    case Kind::kSecondary:
      return "Undetermined: this only says that a worker failed. Its own error is further up.";
    case Kind::kKilled:
      return "Undetermined: the job was killed from outside. A full GPU never does that; a full "
             "host often does, and `dmesg` then says so.";
    case Kind::kMayHideOom:
      return "Undetermined: this error names no allocation, but a full GPU is one cause of it.";
    case Kind::kMention:
    case Kind::kUnknownOom:
      break;
  }
  return "Undetermined: the log speaks of memory, but is cut off or in a form that is not known.";
}

Lines LinesWithoutFailure(const Answer& answer) {
  const logs::LogFacts& facts = answer.facts;
  Lines lines;
  if (facts.ends_in_traceback) {
    lines = {"Undetermined: the log is cut off inside a traceback. The error is on its last line."};
  } else if (const auto& error = facts.error) {
    lines = {Opening(error->kind), StrCat("  ", error->quote)};
    if (error->user_line) lines.push_back(StrCat("  under ", FormatLocation(*error->user_line)));
  } else if (facts.counts.absorbed != 0) {
    lines = {
        "Not a GPU out-of-memory: the log has only warnings.",
        StrCat("The framework did without ", Counted(facts.counts.absorbed, "optional request"),
               ". That can cost speed, and nothing else.")};
  } else {
    lines = {"Undetermined: the log holds no error. Errors go to standard error; `2>&1` keeps it."};
  }
  size_t shown = 0;
  for (const auto& [ordinal, device] : facts.devices) {
    if (!device.used || ++shown > kMaxDeviceLines) continue;
    const auto largest = std::ranges::max_element(device.processes, {}, &OtherProcess::bytes);
    lines.push_back(
        StrCat("nvidia-smi shows GPU ", ordinal, " with ", FormatBytes(*device.used), " of ",
               FormatBytes(device.total.value_or(0)), " in use",
               largest == device.processes.end()
                   ? ""
                   : StrCat(", ", FormatBytes(largest->bytes), " by ", NameOf(*largest)),
               "."));
  }
  return lines;
}

std::string WhatATraceAdds(const Answer& answer) {
  switch (answer.diagnosis.causes.front().kind) {
    case CauseKind::kFragmentation:
      return "which line of your code left the pool in pieces";
    case CauseKind::kCapacity:
    case CauseKind::kLimit:
      return "which lines of your code hold the memory, and whether it grows";
    case CauseKind::kNonFramework:
      return "which library holds that memory";
    case CauseKind::kOtherProcess:
      return "who else is on the GPU as the job runs";
    case CauseKind::kOversizedRequest:
      return "the whole stack of the request, and what else was on the GPU";
    case CauseKind::kHostOom:
    case CauseKind::kNoGpuOom:
      return "what the job does use of the GPU";
    default:
      return "what held the GPU's memory, other processes included";
  }
}

}  // namespace

Lines LogCaveats(const Answer& answer) {
  Lines caveats;
  if (!answer.facts.lead) return caveats;
  const ParsedOom& oom = *answer.facts.lead;
  if (answer.relies_on_table && Has(answer, CauseKind::kOtherProcess)) {
    caveats.push_back(StrCat("This takes the nvidia-smi table to show the GPU without this job",
                             oom.device ? "" : ", and the job to have used GPU 0",
                             ". If the job was still running, as a notebook is, that memory may "
                             "be its own."));
  }
  if (oom.limit_is_automatic && !oom.on_host && !oom.total) {
    if (!oom.limit && Has(answer, CauseKind::kUndetermined)) {
      caveats.emplace_back(
          "Run `nvidia-smi` first. The pool gets only what is free as the job starts, so another "
          "process on the GPU can make a small job fail.");
      if (oom.chunks.empty()) {
        caveats.emplace_back("If no dump was printed at all, set TF_CPP_MIN_LOG_LEVEL=0.");
      }
    } else if (oom.limit && !oom.compiler_budget) {
      caveats.push_back(StrCat("The pool's limit was ", FormatBytes(*oom.limit),
                               ". If the GPU has much more, a configured cap or another process "
                               "made it that small; `nvidia-smi` tells which."));
    }
  }
  if (oom.is_retry) {
    caveats.emplace_back(
        "A pool that is refused tries again for less, so the job may have run on.");
  }
  return caveats;
}

std::string RenderLogText(const Answer& answer) {
  const std::optional<ParsedOom>& oom = answer.facts.lead;
  const std::optional<Failure>& failure = answer.diagnosis.failure;
  Lines lines =
      oom && failure ? FailureLines(answer, *oom, *failure) : LinesWithoutFailure(answer);
  for (const std::string& caveat : LogCaveats(answer)) lines.push_back(StrCat("Note: ", caveat));
  lines.emplace_back();
  if (oom) lines.push_back(Fate(answer, *oom));
  const bool has_ranks = oom && oom->label.rank;
  lines.push_back(StrCat("To see ", WhatATraceAdds(answer), ", run it again",
                         has_ranks ? " (or put `vramtrace run` before your launcher):" : ":"));
  lines.push_back(StrCat("  ", answer.command));

  return JoinLines(lines);
}

}  // namespace vramtrace
