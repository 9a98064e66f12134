#include "tools/render/verdict_text.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tools/diagnose/causes.h"
#include "tools/model/exit_status.h"
#include "tools/render/advice_text.h"
#include "tools/render/ending_text.h"
#include "tools/render/ledger_text.h"
#include "tools/render/format.h"

namespace vramtrace {
namespace {

using absl::StrCat;
using Lines = std::vector<std::string>;

constexpr size_t kMaxOtherPinLines = 2;

void AddPackageLine(const CallSite& site, Lines& lines) {
  if (site.package || site.operation) lines.push_back(StrCat("  ", FormatInnerLocation(site)));
}

std::string Bytes(const std::optional<uint64_t>& bytes) {
  return bytes ? FormatBytes(*bytes) : "an unknown amount";
}

std::string UndeterminedReason(const Cause& cause, const FailureState& state) {
  if (state.wanted_addresses) {
    return "That call reserves addresses, not memory. Check the size that it asks for, and `ulimit "
           "-v`.";
  }
  if (state.memory == proto::MANAGED) {
    return "Managed memory may lie on the host too, and the trace does not show the host's RAM.";
  }
  if (cause.bytes) {
    return StrCat(Bytes(cause.bytes),
                  " of the device was held outside the recorded allocations, "
                  "perhaps by another process. `nvidia-smi` during the job shows who.");
  }
  if (ExceedsAllThatIsKnown(state)) {
    return StrCat("That is more than the ", FormatBytes(state.stats.reserved),
                  " held and the ", Bytes(state.free),
                  " free together. Either the device is too small for it, or "
                  "something else held the rest; the device's size is not shown.");
  }
  if (state.free) {
    return StrCat("The device reported ", Bytes(state.free),
                  " free just after. Look for a "
                  "quota, a limit on address space, or a neighbour that came and went.");
  }
  return "This process's own allocations left room, but the driver gave no figure for free "
         "memory. `nvidia-smi` during the job shows who else is on the device.";
}

std::string WhyOfNoUse(const Failure& failure) {
  if (!failure.state.refused_by_pool) return StrCat(", where ", failure.api, " cannot use it.");
  if (failure.pool == proto::STREAM_ORDERED) return ", which does not show where its holes are.";
  if (failure.largest_hole == 0) return ", all of it kept for other streams, pools or sizes.";
  return StrCat("; the largest usable hole was ", FormatBytes(failure.largest_hole), ".");
}

std::string PoolOf(const Failure& failure) {
  return failure.pool ? PoolName(*failure.pool) : "its allocations";
}

// "A 3 GiB, B 1 GiB": the largest two.
std::string Shares(std::vector<std::pair<std::string, uint64_t>> shares) {
  std::ranges::stable_sort(shares, std::greater(), &std::pair<std::string, uint64_t>::second);
  std::erase_if(shares, [](const auto& share) { return share.second == 0; });
  if (shares.size() == 1) return shares.front().first;
  const size_t more = SaturatingSub(shares.size(), 2);
  shares.resize(shares.size() - more);
  const std::string named = absl::StrJoin(shares, ", ", [](std::string* out, const auto& share) {
    absl::StrAppend(out, share.first, " ", FormatBytes(share.second));
  });
  return more == 0 ? named : StrCat(named, " and ", more, " more");
}

std::string OtherProcessReason(const Cause& cause, const Failure& failure) {
  const FailureState& state = failure.state;
  const DeviceUsage& usage_then = DecisiveUsage(state);
  std::vector<std::pair<std::string, uint64_t>> shares = {
      {"ones that NVML does not list from here", usage_then.unlisted}};
  for (const OtherProcess& other_process : usage_then.listed)
    shares.emplace_back(NameOf(other_process), other_process.bytes);
  const std::string held =
      StrCat(usage_then.own_pid == 0 && usage_then.unlisted != 0 ? "about " : "", Bytes(cause.bytes),
             " of the device's ", Bytes(state.total), ": ", Shares(shares), ".");
  if (&usage_then == &state.usage) return StrCat("Other processes held ", held);
  return StrCat(PoolOf(failure), " took its size from what was free at ",
                FormatTime(usage_then.at.time_us), ", when other processes held ", held);
}

std::string NonFrameworkReason(const Cause& cause, const Failure& failure) {
  std::vector<std::pair<std::string, uint64_t>> shares;
  shares.reserve(failure.outside_pools.size());
  for (const Holder& group : failure.outside_pools) shares.emplace_back(group.library, group.bytes);
  for (const PoolStats& pool : failure.pools) {
    if (pool.framework == failure.pool) continue;
    shares.emplace_back(PoolName(pool.framework), pool.stats.reserved - pool.stats.borrowed);
  }
  const uint64_t unseen = failure.state.unattributed().value_or(0);
  if (unseen > LargestContext(failure.state.total.value_or(0))) {
    shares.emplace_back("its context, modules and kernels' stacks", unseen);
  }
  return StrCat("This process held ", Bytes(cause.bytes), " outside ", PoolOf(failure),
                shares.empty() ? "" : ": ", Shares(shares), ".");
}

std::string CapacityReason(const Cause& cause, const Failure& failure) {
  const FailureState& state = failure.state;
  if (state.refused_by_pool && state.pool_init && state.pool_init->set_limit) {
    return StrCat("Live data took ", Bytes(cause.bytes), " of the ", Bytes(state.stats.limit),
                  " that ", PoolOf(failure), " can have of the device's ", Bytes(state.total),
                  ".");
  }
  return StrCat("Live data took ", Bytes(cause.bytes),
                state.total ? StrCat(" of the device's ", Bytes(state.total)) : "",
                DriverRoundingMatters(state)
                    ? StrCat(", the driver's rounding to 2 MiB pages took ",
                             FormatBytes(state.device.driver_rounding))
                    : "",
                ", and ", Bytes(state.free), " was free.");
}

std::string When(const Failure& failure) {
  Lines parts;
  if (!failure.phase.empty()) parts.push_back(StrCat("phase \"", failure.phase, "\""));
  if (failure.loop_step) parts.push_back(StrCat("step ", *failure.loop_step));
  return parts.empty() ? "" : StrCat("In ", absl::StrJoin(parts, ", "), ", ");
}

std::string RequestLine(const Failure& failure) {
  const FailureState& state = failure.state;
  if (state.request == 0) return StrCat(FormatLocation(failure.site), " ran out in ", failure.api, ".");
  return StrCat(FormatLocation(failure.site), " asked ",
                state.refused_by_pool ? "" : StrCat(failure.api, " "), "for ",
                FormatBytes(state.request), ".");
}

std::string Reason(const Cause& cause, const Failure& failure) {
  const FailureState& state = failure.state;
  const MemoryStats& stats = state.stats;
  switch (cause.kind) {
    case CauseKind::kOversizedRequest:
      if (!state.total && !stats.limit) return "That alone is more than any GPU has.";
      return state.total && state.request > *state.total
                 ? StrCat("That alone is more than the whole device, ", Bytes(state.total), ".")
                 : StrCat("That alone is more than the pool's limit, ", Bytes(stats.limit), ".");
    case CauseKind::kLimit:
      return StrCat("The device had ", Bytes(state.free), " free, but the pool had reserved ",
                    FormatBytes(stats.reserved),
                    stats.limit ? StrCat(" of its limit of ", Bytes(stats.limit), ".")
                                  : " and would not grow, so it has a limit.");
    case CauseKind::kNonFramework:
      return NonFrameworkReason(cause, failure);
    case CauseKind::kOtherProcess:
      return OtherProcessReason(cause, failure);
    case CauseKind::kHostOom:
      return StrCat("That is pinned host memory, not the GPU's. The process already had ",
                    Bytes(cause.bytes), " pinned.");
    case CauseKind::kFragmentation:
      return StrCat(FormatBytes(stats.cached()), " was free inside ", PoolOf(failure),
                    WhyOfNoUse(failure));
    case CauseKind::kCapacity:
      return CapacityReason(cause, failure);
    case CauseKind::kUndetermined:
      return UndeterminedReason(cause, state);
    case CauseKind::kLeak:
    case CauseKind::kNoGpuOom:
      break;
  }
  return {};
}

std::string Strands(const BlockingGroup& blockers) {
  return StrCat(Counted(blockers.blocks.size(), "block"), " (", FormatBytes(blockers.bytes), ") ",
                blockers.blocks.size() == 1 ? "strands " : "strand ", FormatBytes(blockers.unusable_bytes));
}

void AddFragmentation(const Fragmentation& fragmentation, Lines& lines) {
  const std::vector<BlockingGroup>& blockers = fragmentation.blockers;
  lines.push_back(
      StrCat("Fragmentation point: ", FormatLocation(blockers[0].site), ". Its ", Strands(blockers[0]), "."));
  AddPackageLine(blockers[0].site, lines);
  // The line may be in a helper that all of the job's tensors come through.
  if (const auto& caller = blockers[0].site.caller)
    lines.push_back(StrCat("  called from ", FormatLocation(*caller)));
  const EventTime first = blockers[0].blocks.front().allocated;
  const auto when = [](const EventTime& moment) {
    return StrCat(FormatTime(moment.time_us), " (event ", moment.event, ")");
  };
  lines.push_back(StrCat(
      "  The first came at ", when(first), "; the request would ",
      fragmentation.last_fit ? StrCat("last have fit at ", when(*fragmentation.last_fit), ".")
      : fragmentation.searched_whole_run ? "not have fit at any earlier event."
                                         : "not have fit at any time since events were dropped."));
  const size_t shown = std::min(blockers.size(), 1 + kMaxOtherPinLines);
  for (size_t i = 1; i < shown; ++i) {
    const auto& operation = blockers[i].site.operation;
    lines.push_back(StrCat("  Also ", FormatLocation(blockers[i].site),
                           operation ? " for " + operation->operation() : "", ": ",
                           Strands(blockers[i]), "."));
  }
  if (shown < blockers.size()) {
    lines.push_back(
        StrCat("  --json lists the pins of ", Counted(blockers.size() - shown, "more line"), "."));
  }
}

}  // namespace

std::string FormatLocation(const ResolvedFrame& place) {
  const proto::Frame& frame = place.frame;
  if (frame.native_offset() != 0) {
    const std::string& function = place.symbol.function();
    return StrCat(place.short_path,
                  place.symbol.line() != 0 ? StrCat(":", place.symbol.line())
                                           : StrCat("+0x", absl::Hex(frame.native_offset())),
                  function.empty() ? "" : " in ", function.substr(0, function.find('(', 1)));
  }
  return StrCat(place.short_path, ":", frame.line(),
                frame.source().empty() ? StrCat(" in ", frame.function())
                                       : StrCat(" `", frame.source(), "`"));
}

std::string FormatLocation(const CallSite& site) { return site.user ? FormatLocation(*site.user) : "(no stack)"; }

std::string FormatInnerLocation(const CallSite& site) {
  Lines parts;
  if (site.package) parts.push_back(StrCat("in ", FormatLocation(*site.package)));
  if (const auto& operation = site.operation) {
    parts.push_back(StrCat("for ", operation->operation(), operation->shape().empty() ? "" : " ",
                           operation->shape()));
  }
  if (site.forward) {
    parts.push_back(StrCat("the backward of ", site.forward->package ? FormatLocation(*site.forward->package)
                                                                     : FormatLocation(*site.forward)));
  }
  return absl::StrJoin(parts, ", ");
}

std::string ReasonFor(const Cause& cause, const Failure& failure) { return Reason(cause, failure); }

std::string CauseNames(const Diagnosis& diagnosis) {
  return absl::StrJoin(diagnosis.causes, ", ", [](std::string* out, const Cause& cause) {
    out->append(NameOf(cause.kind));
  });
}

Lines VerdictLines(const Diagnosis& diagnosis) {
  Lines lines;
  const auto append = [&lines](const Lines& more) {
    lines.insert(lines.end(), more.begin(), more.end());
  };
  const proto::HostOom* kill = HostOomOf(diagnosis);
  if (kill != nullptr) lines = HostOomLines(diagnosis, *kill);
  if (const auto& failure = diagnosis.failure) {
    append({StrCat("Out of memory on ",
                   failure->state.memory == proto::PINNED_HOST ? "the host"
                                                                  : StrCat("GPU ", failure->device),
                   ": ", CauseNames(diagnosis), "."),
            StrCat(When(*failure), RequestLine(*failure))});
    AddPackageLine(failure->site, lines);
  } else if (kill != nullptr) {
    lines.push_back(NotTheGpuLine(diagnosis));
  } else if (diagnosis.causes.front().kind == CauseKind::kNoGpuOom) {
    lines = {"No GPU out-of-memory was recorded."};
    if (SeverityOf(diagnosis) == Severity::kCrash) lines.push_back(NotTheGpuLine(diagnosis));
  } else {
    lines = {"Undetermined: no failure was recorded, but the trace does not show everything."};
  }
  for (const Cause& cause : diagnosis.causes) {
    if (cause.kind == CauseKind::kLeak && diagnosis.leak) {
      append(LeakLines(*diagnosis.leak));
    } else if (diagnosis.failure && (kill == nullptr || cause.kind != CauseKind::kHostOom)) {
      lines.push_back(Reason(cause, *diagnosis.failure));
      const std::string parts = DescribeComposition(diagnosis.failure->categories);
      if (cause.kind == CauseKind::kCapacity && !parts.empty())
        lines.push_back(StrCat("  It was ", parts, "."));
    }
  }
  if (diagnosis.fragmentation) AddFragmentation(*diagnosis.fragmentation, lines);
  append(RemarkLines(diagnosis));
  append(FixLines(diagnosis));
  return lines;
}

}  // namespace vramtrace
