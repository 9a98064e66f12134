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

void AddPackageLine(const Site& site, Lines& lines) {
  if (site.package || site.operation) lines.push_back(StrCat("  ", WhereInPackage(site)));
}

std::string Bytes(const std::optional<uint64_t>& bytes) {
  return bytes ? FormatBytes(*bytes) : "an unknown amount";
}

std::string UndeterminedReason(const Cause& cause, const Evidence& evidence) {
  if (evidence.wanted_addresses) {
    return "That call reserves addresses, not memory. Check the size that it asks for, and `ulimit "
           "-v`.";
  }
  if (evidence.memory == proto::MANAGED) {
    return "Managed memory may lie on the host too, and the trace does not show the host's RAM.";
  }
  if (cause.bytes) {
    return StrCat(Bytes(cause.bytes),
                  " of the device was held outside the recorded allocations, "
                  "perhaps by another process. `nvidia-smi` during the job shows who.");
  }
  if (ExceedsAllThatIsKnown(evidence)) {
    return StrCat("That is more than the ", FormatBytes(evidence.figures.reserved),
                  " held and the ", Bytes(evidence.free),
                  " free together. Either the device is too small for it, or "
                  "something else held the rest; the device's size is not shown.");
  }
  if (evidence.free) {
    return StrCat("The device reported ", Bytes(evidence.free),
                  " free just after. Look for a "
                  "quota, a limit on address space, or a neighbour that came and went.");
  }
  return "This process's own allocations left room, but the driver gave no figure for free "
         "memory. `nvidia-smi` during the job shows who else is on the device.";
}

std::string WhyOfNoUse(const Failure& failure) {
  if (!failure.evidence.refused_by_pool) return StrCat(", where ", failure.api, " cannot use it.");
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
  const size_t more = Excess(shares.size(), 2);
  shares.resize(shares.size() - more);
  const std::string named = absl::StrJoin(shares, ", ", [](std::string* out, const auto& share) {
    absl::StrAppend(out, share.first, " ", FormatBytes(share.second));
  });
  return more == 0 ? named : StrCat(named, " and ", more, " more");
}

std::string OtherProcessReason(const Cause& cause, const Failure& failure) {
  const Evidence& evidence = failure.evidence;
  const Occupancy& crowding = CrowdingOf(evidence);
  std::vector<std::pair<std::string, uint64_t>> shares = {
      {"ones that NVML does not list from here", crowding.unlisted}};
  for (const Neighbour& neighbour : crowding.listed)
    shares.emplace_back(NameOf(neighbour), neighbour.bytes);
  const std::string held =
      StrCat(crowding.own_pid == 0 && crowding.unlisted != 0 ? "about " : "", Bytes(cause.bytes),
             " of the device's ", Bytes(evidence.total), ": ", Shares(shares), ".");
  if (&crowding == &evidence.occupancy) return StrCat("Other processes held ", held);
  return StrCat(PoolOf(failure), " took its size from what was free at ",
                FormatTime(crowding.at.time_us), ", when other processes held ", held);
}

std::string NonFrameworkReason(const Cause& cause, const Failure& failure) {
  std::vector<std::pair<std::string, uint64_t>> shares;
  shares.reserve(failure.holders.size());
  for (const Holder& holder : failure.holders) shares.emplace_back(holder.library, holder.bytes);
  for (const PoolFigures& pool : failure.pools) {
    if (pool.framework == failure.pool) continue;
    shares.emplace_back(PoolName(pool.framework), pool.figures.reserved - pool.figures.borrowed);
  }
  const uint64_t unseen = failure.evidence.unattributed().value_or(0);
  if (unseen > LargestContext(failure.evidence.total.value_or(0))) {
    shares.emplace_back("its context, modules and kernels' stacks", unseen);
  }
  return StrCat("This process held ", Bytes(cause.bytes), " outside ", PoolOf(failure),
                shares.empty() ? "" : ": ", Shares(shares), ".");
}

std::string CapacityReason(const Cause& cause, const Failure& failure) {
  const Evidence& evidence = failure.evidence;
  if (evidence.refused_by_pool && evidence.sizing && evidence.sizing->set_limit) {
    return StrCat("Live data took ", Bytes(cause.bytes), " of the ", Bytes(evidence.figures.limit),
                  " that ", PoolOf(failure), " can have of the device's ", Bytes(evidence.total),
                  ".");
  }
  return StrCat("Live data took ", Bytes(cause.bytes),
                evidence.total ? StrCat(" of the device's ", Bytes(evidence.total)) : "",
                DriverRoundingMatters(evidence)
                    ? StrCat(", the driver's rounding to 2 MiB pages took ",
                             FormatBytes(evidence.device.driver_rounding))
                    : "",
                ", and ", Bytes(evidence.free), " was free.");
}

std::string When(const Failure& failure) {
  Lines parts;
  if (!failure.phase.empty()) parts.push_back(StrCat("phase \"", failure.phase, "\""));
  if (failure.loop_step) parts.push_back(StrCat("step ", *failure.loop_step));
  return parts.empty() ? "" : StrCat("In ", absl::StrJoin(parts, ", "), ", ");
}

std::string RequestLine(const Failure& failure) {
  const Evidence& evidence = failure.evidence;
  if (evidence.request == 0) return StrCat(Where(failure.site), " ran out in ", failure.api, ".");
  return StrCat(Where(failure.site), " asked ",
                evidence.refused_by_pool ? "" : StrCat(failure.api, " "), "for ",
                FormatBytes(evidence.request), ".");
}

std::string Reason(const Cause& cause, const Failure& failure) {
  const Evidence& evidence = failure.evidence;
  const Figures& figures = evidence.figures;
  switch (cause.kind) {
    case CauseKind::kOversizedRequest:
      if (!evidence.total && !figures.limit) return "That alone is more than any GPU has.";
      return evidence.total && evidence.request > *evidence.total
                 ? StrCat("That alone is more than the whole device, ", Bytes(evidence.total), ".")
                 : StrCat("That alone is more than the pool's limit, ", Bytes(figures.limit), ".");
    case CauseKind::kLimit:
      return StrCat("The device had ", Bytes(evidence.free), " free, but the pool had reserved ",
                    FormatBytes(figures.reserved),
                    figures.limit ? StrCat(" of its limit of ", Bytes(figures.limit), ".")
                                  : " and would not grow, so it has a limit.");
    case CauseKind::kNonFramework:
      return NonFrameworkReason(cause, failure);
    case CauseKind::kOtherProcess:
      return OtherProcessReason(cause, failure);
    case CauseKind::kHostOom:
      return StrCat("That is pinned host memory, not the GPU's. The process already had ",
                    Bytes(cause.bytes), " pinned.");
    case CauseKind::kFragmentation:
      return StrCat(FormatBytes(figures.cached()), " was free inside ", PoolOf(failure),
                    WhyOfNoUse(failure));
    case CauseKind::kCapacity:
      return CapacityReason(cause, failure);
    case CauseKind::kUndetermined:
      return UndeterminedReason(cause, evidence);
    case CauseKind::kLeak:
    case CauseKind::kNoGpuOom:
      break;
  }
  return {};
}

std::string Strands(const PinGroup& pins) {
  return StrCat(Counted(pins.blocks.size(), "block"), " (", FormatBytes(pins.bytes), ") ",
                pins.blocks.size() == 1 ? "strands " : "strand ", FormatBytes(pins.stranded_bytes));
}

void AddFragmentation(const Fragmentation& fragmentation, Lines& lines) {
  const std::vector<PinGroup>& pins = fragmentation.pins;
  lines.push_back(
      StrCat("Fragmentation point: ", Where(pins[0].site), ". Its ", Strands(pins[0]), "."));
  AddPackageLine(pins[0].site, lines);
  // The line may be in a helper that all of the job's tensors come through.
  if (const auto& caller = pins[0].site.caller)
    lines.push_back(StrCat("  called from ", Where(*caller)));
  const Moment first = pins[0].blocks.front().allocated;
  const auto when = [](const Moment& moment) {
    return StrCat(FormatTime(moment.time_us), " (event ", moment.event, ")");
  };
  lines.push_back(StrCat(
      "  The first came at ", when(first), "; the request would ",
      fragmentation.last_fit ? StrCat("last have fit at ", when(*fragmentation.last_fit), ".")
      : fragmentation.searched_whole_run ? "not have fit at any earlier event."
                                         : "not have fit at any time since events were dropped."));
  const size_t shown = std::min(pins.size(), 1 + kMaxOtherPinLines);
  for (size_t i = 1; i < shown; ++i) {
    const auto& operation = pins[i].site.operation;
    lines.push_back(StrCat("  Also ", Where(pins[i].site),
                           operation ? " for " + operation->operation() : "", ": ",
                           Strands(pins[i]), "."));
  }
  if (shown < pins.size()) {
    lines.push_back(
        StrCat("  --json lists the pins of ", Counted(pins.size() - shown, "more line"), "."));
  }
}

}  // namespace

std::string Where(const Place& place) {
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

std::string Where(const Site& site) { return site.user ? Where(*site.user) : "(no stack)"; }

std::string WhereInPackage(const Site& site) {
  Lines parts;
  if (site.package) parts.push_back(StrCat("in ", Where(*site.package)));
  if (const auto& operation = site.operation) {
    parts.push_back(StrCat("for ", operation->operation(), operation->shape().empty() ? "" : " ",
                           operation->shape()));
  }
  if (site.forward) {
    parts.push_back(StrCat("the backward of ", site.forward->package ? Where(*site.forward->package)
                                                                     : Where(*site.forward)));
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
                   failure->evidence.memory == proto::PINNED_HOST ? "the host"
                                                                  : StrCat("GPU ", failure->device),
                   ": ", CauseNames(diagnosis), "."),
            StrCat(When(*failure), RequestLine(*failure))});
    AddPackageLine(failure->site, lines);
  } else if (kill != nullptr) {
    lines.push_back(NotTheGpuLine(diagnosis));
  } else if (diagnosis.causes.front().kind == CauseKind::kNoGpuOom) {
    lines = {"No GPU out-of-memory was recorded."};
    if (TroubleOf(diagnosis) == Trouble::kCrash) lines.push_back(NotTheGpuLine(diagnosis));
  } else {
    lines = {"Undetermined: no failure was recorded, but the trace does not show everything."};
  }
  for (const Cause& cause : diagnosis.causes) {
    if (cause.kind == CauseKind::kLeak && diagnosis.leak) {
      append(LeakLines(*diagnosis.leak));
    } else if (diagnosis.failure && (kill == nullptr || cause.kind != CauseKind::kHostOom)) {
      lines.push_back(Reason(cause, *diagnosis.failure));
      const std::string parts = DescribeComposition(diagnosis.failure->composition);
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
