#include "tools/render/verdict_text.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tools/model/exit_status.h"
#include "tools/render/fix_text.h"
#include "tools/render/format.h"
#include "tools/render/locations.h"
#include "tools/render/log_text.h"
#include "tools/render/reasons.h"

namespace vramtrace {
namespace {

using absl::StrCat;

constexpr size_t kMaxBlockingLines = 3;

void AddInnerLocation(const CallSite& site, Lines& lines) {
  if (std::string inner = FormatInnerLocation(site); !inner.empty())
    lines.push_back(Indented(std::move(inner)));
}

// The user's line says little if it only starts a library.
bool LeadsWithModule(const Failure& failure) {
  return failure.site.is_library_call &&
         (!failure.site.module.empty() || failure.activity != Activity::kUnknown);
}

std::string Requester(const Failure& failure) {
  const CallSite& site = failure.site;
  if (!LeadsWithModule(failure))
    return site.user || failure.at ? FormatLocation(site) : failure.api;
  constexpr std::array kActivities{"", "the evaluation", "the generation", "the backward pass",
                                   "the optimizer's step"};
  const std::string activity = kActivities.at(std::to_underlying(failure.activity));
  return StrCat(site.module, site.module.empty() || activity.empty() ? "" : " in ", activity);
}

// ": bfloat16[8, 2048] in model.mlp".
std::string WhatWasAskedFor(const Failure& failure) {
  const CallSite& site = failure.site;
  const bool names_module = !site.module.empty() && !LeadsWithModule(failure);
  return StrCat(site.tensor ? ": " + FormatTensor(*site.tensor) : "",
                names_module ? " in " + site.module : "");
}

std::string FormatRequest(uint64_t bytes) {
  if (!IsWrappedSize(bytes)) return FormatBytes(bytes);
  // A log may have rounded it to 2^64.
  return bytes == UINT64_MAX ? "a negative size" : "a negative size, -" + FormatBytes(-bytes);
}

std::string LocationOf(const BlockingGroup& group) {
  return group.site.user ? FormatLocation(group.site)
                         : StrCat("the block at 0x", absl::Hex(group.blocks.front().address));
}

std::string Blocking(const BlockingGroup& group) {
  return StrCat(Counted(group.blocks.size(), "live block"), " (", FormatBytes(group.bytes),
                group.blocks.size() == 1 ? ") makes " : ") make ",
                FormatBytes(group.unusable_bytes), " of free memory unusable.");
}

void AddFragmentation(const Fragmentation& fragmentation, Lines& lines) {
  const std::vector<BlockingGroup>& groups = fragmentation.blockers;
  const BlockingGroup& worst = groups.front();
  lines.emplace_back(Role::kWarning, "Fragmentation point",
                     StrCat(": ", LocationOf(worst), ". ", Blocking(worst)));
  AddInnerLocation(worst.site, lines);
  // The line may be in a helper that all of the job's tensors come through.
  if (const auto& caller = worst.site.caller; caller && !worst.site.is_in_helper)
    lines.push_back(Indented("called from " + FormatLocation(*caller)));

  const auto when = [](const EventTime& at) {
    return StrCat(FormatTime(at.time_us), " (event ", at.event, ")");
  };
  if (const std::optional<EventTime>& first = worst.blocks.front().allocated) {
    lines.push_back(Indented(
        StrCat("First allocated at ", when(*first), ". The failed request would ",
               fragmentation.last_fit
                   ? StrCat("still have fit at ", when(*fragmentation.last_fit), ", but no later.")
               : fragmentation.searched_whole_run
                   ? "not have fit at any earlier time."
                   : "not have fit at any time since events were dropped.")));
  }
  for (const BlockingGroup& group :
       groups | std::views::take(kMaxBlockingLines) | std::views::drop(1)) {
    const CallSite operation{.stack = {},
                             .user = {},
                             .package = {},
                             .caller = {},
                             .operation = group.site.operation,
                             .forward = {}};
    lines.push_back(Indented(StrCat("Also ", LocationOf(group), operation.operation ? " " : "",
                                    FormatInnerLocation(operation), ": ", Blocking(group))));
  }
  if (groups.size() > kMaxBlockingLines) {
    lines.push_back(JsonHint(Counted(groups.size() - kMaxBlockingLines, "more such line")));
  }
}

// Spikes, memory that waits for the garbage collector, and blocks that wait on a stream.
Lines RemarkLines(const Diagnosis& diagnosis) {
  Lines lines;
  if (const auto& spike = diagnosis.trends.spike) {
    lines.emplace_back(StrCat("Step ", spike->step, " stands out: it needed ",
                              diagnosis.failure ? "at least " : "", FormatBytes(spike->bytes),
                              ", where a usual step peaks at ", FormatBytes(spike->usual_bytes),
                              "."));
    if (spike->tensor && spike->usual_tensor) {
      lines.push_back(
          Indented(StrCat("Its batch makes ", FormatTensor(*spike->tensor),
                          "; the largest other makes ", FormatTensor(*spike->usual_tensor), ".")));
    }
  }
  if (const uint64_t expected = diagnosis.failures.expected; expected != 0) {
    lines.emplace_back(StrCat(Counted(expected, "request"), " failed within tests that passed."));
  }
  if (const auto& failure = diagnosis.failure;
      failure && failure->state.idle_in_graphs > failure->state.stats.reserved / 20) {
    lines.emplace_back(
        StrCat(FormatBytes(failure->state.idle_in_graphs),
               " more is kept in private pools, such as those that CUDA graphs replay in."));
  }
  if (const auto& gc_freed = diagnosis.trends.gc_freed) {
    lines.emplace_back(
        StrCat("Up to ", FormatBytes(gc_freed->bytes),
               " at a time was freed only by Python's garbage collector, most of it from ",
               FormatLocation(gc_freed->site), "."));
  }
  if (const auto& failure = diagnosis.failure;
      failure && failure->state.device.awaiting_stream > failure->state.device.live / 10) {
    lines.emplace_back(
        StrCat(FormatBytes(failure->state.device.awaiting_stream),
               " of the live data had been freed, but was still in use on another stream."));
  }
  return lines;
}

Lines HostOomLines(const Diagnosis& diagnosis, const proto::HostOom& kill) {
  return {
      {Role::kFailure, "Out of memory on the host: host_oom."},
      StrCat("The kernel's OOM killer ended ",
             kill.victim() == diagnosis.process.pid() ? "this process"
                                                      : StrCat("its child, pid ", kill.victim()),
             kill.limit_bytes() != 0 ? StrCat("; the job's cgroup may have ",
                                              FormatBytes(kill.limit_bytes()), " of RAM")
                                     : "",
             ".")};
}

// A leak's own lines say more, and so does one request that is larger than the card.
Lines NeedLines(const Diagnosis& diagnosis, const Failure& failure) {
  const std::optional<Needs>& needs = diagnosis.needs;
  const std::optional<uint64_t> total = failure.state.total;
  const CauseKind lead = diagnosis.causes.front().kind;
  if (!needs || !total || lead == CauseKind::kLeak) return {};
  const std::string card = StrCat("; the card has ", FormatBytes(*total), ".");
  if (!needs->likely) {
    if (lead != CauseKind::kCapacity || needs->at_least + needs->beside_pool < *total) return {};
    return {StrCat("This job needs at least ", FormatBytes(needs->at_least + needs->beside_pool),
                   card, " The trace does not show what was to follow.")};
  }
  // Rounding must not carry it to the other side of the card's size.
  const bool is_close =
      std::max(*needs->likely, *total) < ShareOf(std::min(*needs->likely, *total), 1.1);
  Lines lines = {{Role::kWarning,
                  StrCat("This job needs about ",
                         is_close ? FormatBytes(*needs->likely) : FormatRoughly(*needs->likely),
                         needs->keeps_growing ? ", or more as it goes on" : ""),
                  card}};
  constexpr std::array kBases = {"", "an earlier step", "the layers and state still to come",
                                 "the tokens still to come"};
  const std::string kinds = FormatCategories(needs->categories);
  lines.push_back(Indented(
      StrCat("Projected from ", kBases.at(needs->basis), kinds.empty() ? "" : ": ", kinds, ".")));
  return lines;
}

Line Doubt(const Diagnosis& diagnosis) {
  const std::string exception = diagnosis.exception ? diagnosis.exception->type() : "";
  const auto with = [](const std::string& why) {
    return Line{Role::kWarning, "Undetermined", ": " + why};
  };
  switch (diagnosis.doubt) {
    case Diagnosis::kException:
      return with(
          StrCat("it died of ", exception,
                 ", which reads as an out-of-memory, but no refused request was recorded."));
    case Diagnosis::kChild:
      return with(
          "no request failed in this process, but a child of it failed, and may have been "
          "untraced.");
    case Diagnosis::kNearlyFull:
      return with(
          StrCat("no request failed, but the GPU was nearly full, and libraries do not always "
                 "say when they lack room.",
                 exception.empty() ? "" : StrCat(" It died of ", exception, ".")));
    case Diagnosis::kNoDoubt:
      break;
  }
  return with("no failure was recorded, but the trace does not show everything.");
}

Lines FailureLines(const Diagnosis& diagnosis, const Failure& failure) {
  Lines lines = {Headline(diagnosis, failure)};
  Append(NeedLines(diagnosis, failure), lines);
  const logs::LoggedFailure* logged = diagnosis.logged_failure();
  if (logged == nullptr || failure.requested) lines.push_back(RequestLine(failure));
  if (logged != nullptr && !logged->tensor.empty())
    lines.push_back(Indented("for a tensor of " + logged->tensor));
  if (logged != nullptr &&
      (failure.requested ? logged->on_host || logged->is_loose : logged->names_no_size))
    lines.emplace_back("The log says: " + logged->quote);
  AddInnerLocation(failure.site, lines);
  if (LeadsWithModule(failure))
    lines.push_back(Indented("called from " + FormatLocation(failure.site)));
  Append(ReasonLines(diagnosis, failure), lines);
  return lines;
}

}  // namespace

std::string CauseNames(const Diagnosis& diagnosis) {
  return absl::StrJoin(diagnosis.causes, ", ", [](std::string* out, const Cause& cause) {
    out->append(NameOf(cause.kind));
  });
}

Line Headline(const Diagnosis& diagnosis, const Failure& failure) {
  const std::string place = failure.state.memory == proto::PINNED_HOST ? "the host"
                            : failure.device ? StrCat("GPU ", *failure.device)
                                             : "a GPU";
  return {Role::kFailure, StrCat("Out of memory on ", place, ": ", CauseNames(diagnosis), ".")};
}

Line RequestLine(const Failure& failure) {
  std::vector<std::string> when;
  if (!failure.phase.empty()) when.push_back(StrCat("phase \"", failure.phase, "\""));
  if (failure.loop_step) when.push_back(StrCat("step ", *failure.loop_step));
  return StrCat(
      when.empty() ? "" : StrCat("In ", absl::StrJoin(when, ", "), ", "), Requester(failure),
      failure.requested ? StrCat(" asked ", failure.state.refused_by_pool ? "" : failure.api + " ",
                                 "for ", FormatRequest(*failure.requested))
                        : " ran out in " + failure.api,
      WhatWasAskedFor(failure), ".");
}

std::string NotTheGpuLine(const Diagnosis& diagnosis) {
  const auto& peak = diagnosis.main_device;
  return StrCat(
      "GPU memory was not the cause of its death: no request failed",
      peak ? StrCat(", and it held at most ",
                    FormatBytes(std::max(peak->driver.bytes, peak->peaks.reserved.bytes)))
           : "",
      peak && peak->total_bytes ? StrCat(" of the GPU's ", FormatBytes(*peak->total_bytes)) : "",
      ".");
}

Lines VerdictLines(const Diagnosis& diagnosis) {
  const proto::HostOom* kill = HostOomOf(diagnosis);
  Lines lines = kill != nullptr ? HostOomLines(diagnosis, *kill) : Lines();
  if (diagnosis.failure) {
    Append(FailureLines(diagnosis, *diagnosis.failure), lines);
  } else if (diagnosis.log) {
    lines = LinesWithoutFailure(*diagnosis.log, diagnosis.failures);
  } else if (kill != nullptr) {
    lines.emplace_back(NotTheGpuLine(diagnosis));
  } else if (diagnosis.causes.front().kind == CauseKind::kNoGpuOom) {
    lines.emplace_back(Role::kSuccess, "No GPU out-of-memory was recorded.");
    if (SeverityOf(diagnosis) == Severity::kCrash) lines.emplace_back(NotTheGpuLine(diagnosis));
  } else {
    lines.push_back(Doubt(diagnosis));
  }
  if (!diagnosis.failure && diagnosis.trends.leak) Append(LeakLines(*diagnosis.trends.leak), lines);
  if (diagnosis.fragmentation) AddFragmentation(*diagnosis.fragmentation, lines);
  Append(RemarkLines(diagnosis), lines);
  Append(FixLines(diagnosis), lines);
  return lines;
}

}  // namespace vramtrace
