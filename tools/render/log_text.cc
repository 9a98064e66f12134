#include "tools/render/log_text.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tools/base/shell_quote.h"
#include "tools/model/code_kind.h"
#include "tools/render/format.h"
#include "tools/render/locations.h"

namespace vramtrace {
namespace {

using absl::StrCat;
using Kind = logs::OtherError::Kind;

constexpr size_t kMaxDeviceLines = 8;

Line Undetermined(const std::string& why) { return {Role::kWarning, "Undetermined", ": " + why}; }
Line NotAnOom(const std::string& why) {
  return {Role::kHeading, "Not a GPU out-of-memory", ": " + why};
}

Line Opening(Kind kind) {
  switch (kind) {
    case Kind::kException:
    case Kind::kMessage:
      return NotAnOom("the job ended with another error.");
    case Kind::kKernelTooLarge:
      return NotAnOom("a kernel needs more on-chip memory than this model of GPU has.");
    case Kind::kSecondary:
      return Undetermined("this only says that a worker failed. Its own error is further up.");
    case Kind::kKilled:
      return Undetermined(
          "the job was killed from outside. A full GPU never does that; a full host often does, "
          "and `dmesg` then says so.");
    case Kind::kMayHideOom:
      return Undetermined("this error names no allocation, but a full GPU is one cause of it.");
    default:
      return Undetermined(
          "the log speaks of memory, but does not show that a GPU ran out of it, or is cut off.");
  }
}

std::string SizeOrZero(const logs::Bytes& bytes) { return FormatBytes(bytes.value_or(0)); }

std::string WhatTheDumpLacks(const logs::LoggedFailure& oom, const std::string& pool) {
  std::vector<std::string> missing;
  if (!oom.request) missing.emplace_back("the request (\"ran out of memory trying to allocate\")");
  if (!oom.limit || !oom.live) {
    missing.emplace_back("the pool's totals (\"Limit:\" and \"InUse:\", at the end of the dump)");
  } else if (!oom.reserved) {
    return StrCat("The GPU refused to let ", pool, " grow, with ", SizeOrZero(oom.live),
                  " live of its limit of ", SizeOrZero(oom.limit),
                  ". `nvidia-smi` shows what else uses it.");
  }
  uint64_t count = 0;
  uint64_t bytes = 0;
  for (const logs::Chunk& chunk : oom.dump.chunks) {
    count += chunk.in_use ? 1 : 0;
    bytes += chunk.in_use ? chunk.size : 0;
  }
  const std::string fullness =
      oom.live && oom.limit ? absl::StrFormat("The pool was %.0f%% full: %s live of %s. ",
                                              100.0 * static_cast<double>(*oom.live) /
                                                  static_cast<double>(*oom.limit),
                                              FormatBytes(*oom.live), FormatBytes(*oom.limit))
                            : "";
  return StrCat(fullness,
                count == 0 || oom.dump.is_whole
                    ? "The log"
                    : StrCat("This is part of the list of blocks that is printed after a failure (",
                             Counted(count, "block"), " in use, ", FormatBytes(bytes), "). It"),
                " lacks ", absl::StrJoin(missing, " and "), ".");
}

std::string KnownFigures(const logs::LoggedFailure& oom) {
  std::vector<std::string> known;
  if (oom.total) known.push_back("the GPU has " + FormatBytes(*oom.total));
  if (oom.free) known.push_back(FormatBytes(*oom.free) + " was free");
  if (oom.live) known.push_back(FormatBytes(*oom.live) + " was live");
  if (oom.reserved > oom.live) known.push_back("the pool held " + SizeOrZero(oom.reserved));
  return known.empty() ? "" : StrCat("By the log, ", absl::StrJoin(known, ", "), ". ");
}

std::string WhatATraceAdds(CauseKind cause) {
  switch (cause) {
    case CauseKind::kFragmentation:
      return "which line of your code fragmented the pool";
    case CauseKind::kCapacity:
    case CauseKind::kLimit:
      return "which lines of your code hold the memory, and whether it grows";
    case CauseKind::kNonFramework:
      return "which library holds that memory";
    case CauseKind::kOtherProcess:
      return "what else uses the GPU as the job runs";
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

std::string WhyOvercommitted(const logs::LogFacts& log, const logs::LoggedFailure& oom) {
  constexpr const char* kSpill = "the driver puts the rest in RAM";
  constexpr const char* kSleep =
      "a sleeping engine, such as vLLM or SGLang, has unmapped memory that is still counted";
  const bool may_be_either =
      log.system == logs::LogFacts::kUnknown && !oom.own && !oom.idle_in_private_pools;
  return StrCat(
      "The pool counts ", SizeOrZero(oom.reserved), ", more than it can have had on the GPU",
      oom.own ? StrCat(", where this process held ", FormatBytes(*oom.own)) : "", ". ",
      log.system == logs::LogFacts::kWindows ? StrCat("On Windows ", kSpill)
      : may_be_either ? StrCat("Under Windows or WSL ", kSpill, "; under Linux ", kSleep)
      : oom.idle_in_private_pools ? StrCat("Most likely ", kSleep)
                                  : StrCat("Either ", kSleep, ", or this is WSL, where ", kSpill),
      ".");
}

std::string WhatTheLogLacks(const logs::LogFacts& log, const logs::LoggedFailure& oom,
                            const FailureState& state, const std::string& pool) {
  if (oom.limit_is_automatic) return WhatTheDumpLacks(oom, pool);
  if (oom.wanted) {
    return StrCat(std::string(oom.source->name), " needs ", SizeOrZero(oom.wanted),
                  " to start, and ", SizeOrZero(oom.free), " of ", SizeOrZero(oom.total),
                  " was free. A CUDA context alone can take the rest.");
  }
  if (state.hints.lacks_request)
    return "The size of the request is missing. If the message is cut off, paste all of it.";
  const std::string known = KnownFigures(oom);
  if (oom.source->pool == proto::PYTORCH && !oom.names_no_size && !oom.reserved) {
    return StrCat(known,
                  oom.live    ? "The pool's unused bytes are"
                  : oom.total ? "The pool's figures are"
                              : "The figures for the GPU and the pool are",
                  " missing. If the message is cut off, paste all of it.");
  }
  if (log.vendor == logs::Vendor::kIntel && state.request >= 4 * kGiB) {
    return known + "Some Intel GPUs refuse any single block of 4 GiB or more, whatever is free.";
  }
  // Too small a request to fail by itself.
  const bool is_tiny = oom.request && *oom.request < kMiB && !oom.free;
  return StrCat(
      known, known.empty() ? "The log" : "It", " does not say who held the ",
      oom.live || oom.reserved ? "rest" : "GPU's memory", ": this job, or another. ",
      is_tiny ? "So small a request also fails once an earlier error has broken the context. " : "",
      log.vendor == logs::Vendor::kNvidia
          ? "Add the output of `nvidia-smi` to the log."
          : StrCat("Look at ", std::string(log.monitor()), " while the job runs."));
}

Lines LinesWithoutFailure(const logs::LogFacts& log, const FailureCounts& counts) {
  Lines lines;
  if (log.ends_in_traceback) {
    lines = {Undetermined("the log is cut off inside a traceback. The error is on its last line.")};
  } else if (const auto& error = log.error;
             error && (error->kind != Kind::kMention || counts.absorbed == 0)) {
    lines = {Opening(error->kind), Indented(error->quote)};
    if (const auto& line = error->user_line)
      lines.push_back(
          Indented(StrCat("under ", std::string(FileName(line->file())), ":", line->line())));
    if (log.fallback)
      lines.push_back(Indented("It had done without a request: " + log.fallback->quote));
  } else if (log.fallback) {
    lines = {NotAnOom(StrCat("the job did without ", Counted(counts.absorbed, "request"),
                             " that failed, and went on. That can cost speed.")),
             Indented(log.fallback->quote)};
  } else if (counts.absorbed != 0) {
    lines = {NotAnOom("the log has only warnings."),
             StrCat("The framework did without ", Counted(counts.absorbed, "optional request"),
                    ". That can cost speed, and nothing else.")};
  } else {
    lines = {Undetermined("the log holds no error. Errors go to standard error; `2>&1` keeps it.")};
  }
  size_t shown = 0;
  for (const auto& [ordinal, device] : log.devices) {
    if (!device.used || ++shown > kMaxDeviceLines) continue;
    const auto largest = std::ranges::max_element(device.processes, {}, &OtherProcess::bytes);
    lines.emplace_back(
        StrCat("The table shows GPU ", ordinal, " with ", FormatBytes(*device.used), " of ",
               FormatBytes(device.total.value_or(0)), " in use",
               largest == device.processes.end()
                   ? ""
                   : StrCat(", ", FormatBytes(largest->bytes), " by ", NameOf(*largest)),
               "."));
  }
  return lines;
}

std::string CommandToRecord(const logs::LogFacts& log) {
  if (log.is_notebook) return "vramtrace run jupyter lab";
  if (!log.script.empty()) return "vramtrace run python " + ShellQuote(log.script);
  const logs::LogSource* source = log.program != nullptr ? log.program
                                  : log.failure          ? log.failure->source
                                  : log.fallback         ? log.fallback->source
                                                         : nullptr;
  const std::string_view usual = source != nullptr ? source->usual_command : "";
  return "vramtrace run " + std::string(usual.empty() ? "YOUR_COMMAND" : usual);
}

Lines RecordItLines(const Diagnosis& diagnosis, const logs::LogFacts& log) {
  if (log.vendor != logs::Vendor::kNvidia || log.system == logs::LogFacts::kWindows) {
    return {"`vramtrace run` would show more, but it records only CUDA jobs on Linux."};
  }
  return {StrCat("To see ", WhatATraceAdds(diagnosis.causes.front().kind), ", run it again",
                 diagnosis.rank ? " (or put `vramtrace run` before your launcher):" : ":"),
          Indented(CommandToRecord(log))};
}

}  // namespace vramtrace
