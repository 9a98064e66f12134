#include "tools/render/log_reasons.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tools/render/ledger_text.h"
#include "tools/render/verdict_text.h"
#include "tools/render/format.h"

namespace vramtrace {
namespace {

using absl::StrCat;
using Lines = std::vector<std::string>;

std::string Size(const logs::Bytes& bytes) { return FormatBytes(bytes.value_or(0)); }

class Reasons {
 public:
  Reasons(const logs::Answer& answer, const logs::ParsedOom& oom, const Failure& failure)
      : answer_(answer),
        report_(oom),
        failure_(failure),
        state_(failure.state),
        figures_(state_.stats),
        pool_(oom.pool ? PoolName(*oom.pool) : "the pool") {}

  Lines All() const {
    Lines lines;
    for (const Cause& cause : answer_.diagnosis.causes) lines.push_back(For(cause));
    if (!report_.on_host && !report_.occupancy_map.empty() && !report_.live) lines.push_back(MemorySnapshot());
    if (HasSample() && !answer_.partial.lacks_pool) lines.push_back(Sum());
    return lines;
  }

 private:
  bool HasSample() const { return report_.total && report_.free; }

  std::string For(const Cause& cause) const {
    switch (cause.kind) {
      case CauseKind::kOversizedRequest:
        if (!report_.compiler_budget) break;
        return StrCat("That alone is far more than the compiler's whole budget for the device, ",
                      Size(report_.compiler_budget), ".");
      case CauseKind::kFragmentation:
        return answer_.map ? ReasonFor(cause, failure_) : Fragmentation();
      case CauseKind::kCapacity:
        return Capacity();
      case CauseKind::kLimit:
        return Limit();
      case CauseKind::kOtherProcess:
        if (state_.usage.unlisted <= LargestContext(report_.total.value_or(0)) &&
            !state_.usage.listed.empty() && !state_.pool_init) {
          break;
        }
        return OtherProcesses(cause);
      case CauseKind::kNonFramework:
        return StrCat("This process held ", Size(report_.own), ", of which ", pool_, " had ",
                      FormatBytes(figures_.reserved), ". A context takes at most ",
                      FormatBytes(LargestContext(report_.total.value_or(0))),
                      ", so other libraries had the rest.");
      case CauseKind::kHostOom:
        return StrCat("The machine's own RAM ran out, not the GPU's memory",
                      report_.own ? StrCat("; the process had ", Size(report_.own)) : "", ".");
      case CauseKind::kUndetermined:
        return Undetermined(cause);
      default:
        break;
    }
    return ReasonFor(cause, failure_);
  }

  std::string Fragmentation() const {
    const bool needs_device = figures_.cached() < state_.request;
    return StrCat(
        FormatBytes(figures_.cached()), " was free inside ", pool_, " (",
        FormatBytes(figures_.reserved), " less ", FormatBytes(figures_.live), " live)",
        needs_device ? StrCat(" and ", FormatBytes(Headroom(state_)), " outside") : "",
        ". That is enough in all, but it lay in pieces, and none could take the request.");
  }

  std::string Capacity() const {
    if (report_.limit_is_budget) return Budget(report_.total, "whole device");
    if (!report_.live) return StrCat("Live data filled ", pool_, ".");
    const logs::Bytes whole = report_.limit_is_automatic ? report_.limit : report_.total;
    if (!whole) return ReasonFor({CauseKind::kCapacity, figures_.live}, failure_);
    if (figures_.live > *whole) {
      return StrCat("Live data took ", FormatBytes(figures_.live), ", more than the device's ",
                    Size(whole), ". On Windows the driver puts the rest in RAM.");
    }
    const uint64_t left = figures_.cached() + Headroom(state_);
    return StrCat("Live data took ", FormatBytes(figures_.live), " of the ",
                  report_.limit_is_automatic ? StrCat(Size(whole), " that ", pool_, " can have")
                                             : StrCat("device's ", Size(whole)),
                  absl::StrFormat(" (%.1f%%)", 100.0 * static_cast<double>(figures_.live) /
                                                   static_cast<double>(*whole)),
                  left < state_.request ? StrCat(", which left ", FormatBytes(left), ".")
                                           : ", so it was nearly full in any case.");
  }

  std::string Budget(const logs::Bytes& bytes, const char* what) const {
    return StrCat("The model needs ", Size(report_.live), " for its weights and working memory",
                  report_.wanted ? " and one request's cache" : "", ", and the ", what, " is ",
                  Size(bytes), ".");
  }

  std::string Limit() const {
    if (report_.limit_is_budget && report_.live) {
      return StrCat(Budget(report_.limit, "share that it may use"), " The device has ",
                    Size(report_.total), ".");
    }
    if (!report_.limit || !report_.reserved) {
      return StrCat("It stopped at its own configured cap, not at the end of the device",
                    report_.wanted ? StrCat("; its cache needed ", Size(report_.wanted)) : "",
                    ". The log does not show whether the device has room for a higher one.");
    }
    if (report_.free) return ReasonFor({CauseKind::kLimit}, failure_);
    return StrCat("With the ", Size(report_.reserved), " that ", pool_,
                  " held, that is over its configured limit of ", Size(report_.limit), ".");
  }

  std::string OtherProcesses(const Cause& cause) const {
    const std::vector<OtherProcess>& listed = state_.usage.listed;
    return StrCat(
        "Other processes held ", Size(cause.bytes), " of the device's ", Size(report_.total),
        listed.empty() ? "" : StrCat(", among them ", NameOf(listed.front())),
        state_.pool_init ? StrCat(", which left ", pool_, " only ", Size(report_.limit))
                         : StrCat(", and ", Size(state_.free), " was free"),
        report_.wanted ? StrCat(" of the ", Size(report_.wanted), " that it wants at its start")
                       : "",
        ".");
  }

  std::string Undetermined(const Cause& cause) const {
    if (cause.bytes && !report_.total) {
      return StrCat("The device would not let ", pool_, " grow past ", Size(report_.reserved),
                    ", though its limit is ", Size(report_.limit),
                    ". Another process or library took the rest; `nvidia-smi` shows which.");
    }
    if (cause.bytes) {
      return StrCat(Size(cause.bytes), " of the device's ", Size(report_.total), " was outside ",
                    pool_, ", more than a context takes. The log cannot tell another process from ",
                    report_.limit_is_automatic ? "a configured cap" : "another library in this one",
                    "; `nvidia-smi` can.");
    }
    if (report_.limit_is_automatic) return CutDump();
    if (report_.wanted) {
      return StrCat("It wants ", Size(report_.wanted), " at its start, and ", Size(report_.free),
                    " of ", Size(report_.total), " was free. A context alone can take the rest.");
    }
    if (answer_.partial.lacks_request) {
      return "The size of the request is missing. If the message is cut off, paste all of it.";
    }
    if (!answer_.partial.lacks_pool) return ReasonFor(cause, failure_);
    if (report_.source->pool == proto::PYTORCH) {
      return "The figures for the device and the pool are missing. If the message is cut off, "
             "paste all of it.";
    }
    return StrCat("The device had no room for it, but the log does not say ",
                  report_.reserved
                      ? StrCat("who held what besides the ", Size(report_.reserved), " in ", pool_)
                      : "who held the memory",
                  report_.total
                      ? StrCat(". The device has ", Size(report_.total), ".")
                      : ": this job, or another. Add the output of `nvidia-smi` to the log.");
  }

  std::string CutDump() const {
    Lines missing;
    if (!report_.request)
      missing.emplace_back("the request (\"ran out of memory trying to allocate\")");
    if (!report_.limit || !report_.live) {
      missing.emplace_back("the pool's totals (\"Limit:\" and \"InUse:\", at the end of the dump)");
    } else if (!report_.reserved) {
      return StrCat("The device refused to let ", pool_, " grow, with ", Size(report_.live),
                    " live of its limit of ", Size(report_.limit),
                    ". `nvidia-smi` shows who else is there.");
    }
    uint64_t count = 0;
    uint64_t bytes = 0;
    for (const logs::Chunk& chunk : report_.chunks) {
      count += chunk.in_use ? 1 : 0;
      bytes += chunk.in_use ? chunk.size : 0;
    }
    return StrCat(
        count == 0 || answer_.map
            ? "The log"
            : StrCat("This is part of the list of blocks that is printed after a failure (",
                     Counted(count, "block"), " in use, ", FormatBytes(bytes), "). It"),
        " lacks ", absl::StrJoin(missing, " and "), ".");
  }

  std::string MemorySnapshot() const {
    size_t longest = 0;
    size_t run = 0;
    for (const char cell : report_.occupancy_map)
      longest = std::max(longest, run = cell == '_' ? run + 1 : 0);
    return absl::StrFormat(
        "Its picture shows the pool at most %.0f%% in use, with a largest hole of about %d%%.",
        100 * answer_.partial.live_share, longest);
  }

  std::string Sum() const {
    const DeviceUsage& usage = state_.usage;
    Lines terms;
    for (const auto& [bytes, what] : {std::pair(figures_.live, " live"),
                                      {figures_.cached(), " free in the pool"},
                                      {usage.others, " other processes"},
                                      {state_.unattributed().value_or(0), " outside the pool"},
                                      {report_.free.value_or(0), " free"}}) {
      if (bytes != 0) terms.push_back(StrCat(FormatBytes(bytes), what));
    }
    const bool spills = figures_.reserved > report_.total;
    return StrCat("  ", Size(report_.total), spills ? " < " : " = ", absl::StrJoin(terms, " + "));
  }

  const logs::Answer& answer_;
  const logs::ParsedOom& report_;
  const Failure& failure_;
  const FailureState& state_;
  const MemoryStats& figures_;
  std::string pool_;
};

}  // namespace

Lines LogReasons(const logs::Answer& answer, const logs::ParsedOom& oom, const Failure& failure) {
  return Reasons(answer, oom, failure).All();
}

}  // namespace vramtrace
