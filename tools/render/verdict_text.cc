#include "tools/render/verdict_text.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tools/render/words.h"

namespace vramtrace {
namespace {

using absl::StrCat;
using Lines = std::vector<std::string>;

constexpr size_t kMaxOtherPinLines = 2;

std::string Where(const Place& place) {
  const proto::Frame& frame = place.frame;
  if (frame.native_offset() != 0)
    return StrCat(place.short_path, "+0x", absl::Hex(frame.native_offset()));
  return StrCat(place.short_path, ":", frame.line(),
                frame.source().empty() ? StrCat(" in ", frame.function())
                                       : StrCat(" `", frame.source(), "`"));
}

void AddPackageLine(const Site& site, Lines& lines) {
  if (site.package) lines.push_back(StrCat("  ", WhereInPackage(site)));
}

std::string Bytes(const std::optional<uint64_t>& bytes) {
  return bytes ? FormatBytes(*bytes) : "an unknown amount";
}

std::string UndeterminedReason(const Cause& cause, const Evidence& evidence) {
  if (cause.bytes) {
    return StrCat(Bytes(cause.bytes),
                  " of the device was held outside the recorded allocations, "
                  "perhaps by another process. `nvidia-smi` during the job shows who.");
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
  if (failure.largest_hole == 0) return ", all of it kept for other streams, pools or sizes.";
  return StrCat("; the largest usable hole was ", FormatBytes(failure.largest_hole), ".");
}

std::string Reason(const Cause& cause, const Failure& failure) {
  const Evidence& evidence = failure.evidence;
  const Figures& figures = evidence.figures;
  switch (cause.kind) {
    case CauseKind::kOversizedRequest:
      return evidence.total && evidence.request > *evidence.total
                 ? StrCat("That alone is more than the whole device, ", Bytes(evidence.total), ".")
                 : StrCat("That alone is more than the pool's limit, ", Bytes(figures.limit), ".");
    case CauseKind::kLimit:
      return StrCat("The device had ", Bytes(evidence.free), " free, but the pool had reserved ",
                    FormatBytes(figures.reserved),
                    figures.limit ? StrCat(" of its limit of ", Bytes(figures.limit), ".")
                                  : " and would not grow, so it has a limit.");
    case CauseKind::kNonFramework:
      return StrCat("This process held ", Bytes(cause.bytes), " outside PyTorch's pool.");
    case CauseKind::kFragmentation:
      return StrCat(FormatBytes(figures.cached()), " was free inside PyTorch's pool",
                    WhyOfNoUse(failure));
    case CauseKind::kCapacity:
      return StrCat("Live data took ", Bytes(cause.bytes),
                    evidence.total ? StrCat(" of the device's ", Bytes(evidence.total)) : "",
                    ", and ", Bytes(evidence.free), " was free.");
    case CauseKind::kUndetermined:
      return UndeterminedReason(cause, evidence);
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
  lines.push_back(StrCat("  The first came at ", when(first), "; the request would ",
                         fragmentation.last_fit
                             ? StrCat("last have fit at ", when(*fragmentation.last_fit), ".")
                             : "not have fit at any earlier event."));
  const size_t shown = std::min(pins.size(), 1 + kMaxOtherPinLines);
  for (size_t i = 1; i < shown; ++i) {
    lines.push_back(StrCat("  Also ", Where(pins[i].site), ": ", Strands(pins[i]), "."));
  }
  if (shown < pins.size()) {
    lines.push_back(
        StrCat("  --json lists the pins of ", Counted(pins.size() - shown, "more line"), "."));
  }
}

}  // namespace

std::string Where(const Site& site) { return site.user ? Where(*site.user) : "(no stack)"; }

std::string WhereInPackage(const Site& site) {
  return site.package ? StrCat("in ", Where(*site.package)) : "";
}

std::string CauseNames(const Diagnosis& diagnosis) {
  return absl::StrJoin(diagnosis.causes, ", ", [](std::string* out, const Cause& cause) {
    out->append(NameOf(cause.kind));
  });
}

Lines VerdictLines(const Diagnosis& diagnosis) {
  if (!diagnosis.failure) {
    return {diagnosis.causes.front().kind == CauseKind::kNoGpuOom
                ? "No GPU out-of-memory was recorded."
                : "Undetermined: no failure was recorded, but the trace does not show everything."};
  }
  const Failure& failure = *diagnosis.failure;
  Lines lines = {
      StrCat("Out of memory on GPU ", failure.device, ": ", CauseNames(diagnosis), "."),
      StrCat(Where(failure.site), " asked ",
             failure.evidence.refused_by_pool ? "" : StrCat(failure.api, " "), "for ",
             FormatBytes(failure.evidence.request), "."),
  };
  AddPackageLine(failure.site, lines);
  for (const Cause& cause : diagnosis.causes) lines.push_back(Reason(cause, failure));
  if (diagnosis.fragmentation) AddFragmentation(*diagnosis.fragmentation, lines);
  for (const Fix& fix : diagnosis.fixes) {
    const bool is_first = &fix == &diagnosis.fixes.front();
    lines.push_back(StrCat(is_first ? "Fix to try (unchecked): " : "  Or: ", fix.change));
  }
  return lines;
}

}  // namespace vramtrace
