#include "tools/render/reasons.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tools/model/exit_status.h"
#include "tools/render/format.h"
#include "tools/render/holder_text.h"
#include "tools/render/locations.h"
#include "tools/render/log_text.h"

namespace vramtrace {
namespace {

using absl::StrCat;
using NamedSizes = std::vector<std::pair<std::string, uint64_t>>;

std::string Size(const std::optional<uint64_t>& bytes) {
  return bytes ? FormatBytes(*bytes) : "an unknown amount";
}

// "A 3 GiB, B 1 GiB": the largest two.
std::string LargestTwo(NamedSizes shares) {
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

class Reasons {
 public:
  Reasons(const Failure& failure, const Diagnosis& diagnosis)
      : failure_(failure),
        state_(failure.state),
        ledger_(failure.ledger),
        log_(diagnosis.log ? &*diagnosis.log : nullptr),
        logged_(diagnosis.logged_failure()),
        monitor_(log_ != nullptr ? log_->monitor() : "`nvidia-smi`"),
        pool_(failure.pool         ? PoolName(*failure.pool)
              : logged_ != nullptr ? "the pool"
                                   : "its allocations") {}

  std::string For(const Cause& cause) const {
    if (logged_ != nullptr && !logged_->source->meaning.empty() &&
        (cause.kind == CauseKind::kHostOom || cause.kind == CauseKind::kUndetermined)) {
      return std::string(logged_->source->meaning);
    }
    switch (cause.kind) {
      case CauseKind::kOversizedRequest:
        return Oversized();
      case CauseKind::kLimit:
        return Limit();
      case CauseKind::kNonFramework:
        return NonFramework(cause);
      case CauseKind::kOtherProcess:
        return OtherProcesses(cause);
      case CauseKind::kHostOom:
        return logged_ == nullptr
                   ? StrCat("That is pinned host memory, not the GPU's. The process already had ",
                            Size(cause.bytes), " pinned.")
                   : StrCat("The machine's own RAM ran out, not the GPU's memory",
                            cause.bytes ? StrCat("; the process had ", Size(cause.bytes)) : "",
                            ".");
      case CauseKind::kFragmentation:
        return StrCat(Size(cause.bytes), " was free inside ", pool_, WhyOfNoUse());
      case CauseKind::kCapacity:
        return Capacity(cause);
      default:
        return Undetermined(cause);
    }
  }

  // A log has no table of the GPU's memory, so its figures are added up in a line.
  void AddLogFigures(const logs::LoggedFailure& logged, Lines& lines) const {
    if (const std::string& map = logged.dump.occupancy_map;
        !logged.on_host && !map.empty() && !ledger_.live) {
      size_t longest = 0;
      size_t run = 0;
      for (const char cell : map) longest = std::max(longest, run = cell == '_' ? run + 1 : 0);
      lines.emplace_back(
          absl::StrFormat("The log's map of the pool shows it at most %.0f%% in use, with a "
                          "largest hole of about %d%%.",
                          100 * state_.hints.live_share, longest));
    }
    if (logged.is_overcommitted) lines.emplace_back(WhyOvercommitted(*log_, logged));
    if (!ledger_.unattributed || logged.is_overcommitted) return;
    const uint64_t idle = state_.idle_in_graphs;
    std::vector<std::string> terms;
    for (const auto& [bytes, what] :
         {std::pair(ledger_.live, " live"),
          {idle, " idle in private pools"},
          {SaturatingSub(ledger_.cached.value_or(0), idle), " free inside the pool"},
          {ledger_.other_processes, " other processes"},
          {ledger_.unattributed, " outside the pool"},
          {ledger_.free, " free"}}) {
      if (bytes > 0) terms.push_back(Size(bytes) + what);
    }
    lines.push_back(
        Indented(StrCat(Size(ledger_.total), state_.stats.reserved > ledger_.total ? " < " : " = ",
                        absl::StrJoin(terms, " + "))));
  }

 private:
  std::string Oversized() const {
    if (IsWrappedSize(failure_.requested.value_or(0))) {
      return "A size overflowed or went below zero, so more memory will not help.";
    }
    if (state_.hints.exceeds_buffer_limit) {
      return "That is more than this GPU allows in a single buffer, however much of it is free.";
    }
    if (logged_ != nullptr && logged_->compiler_budget) {
      return StrCat("That alone is far more than the compiler's whole budget for the GPU, ",
                    Size(logged_->compiler_budget), ".");
    }
    if (!ledger_.total && !ledger_.limit) return "That alone is more than any GPU has.";
    return ledger_.total && state_.request > *ledger_.total
               ? StrCat("That alone is more than the whole GPU, ", Size(ledger_.total), ".")
               : StrCat("That alone is more than the pool's limit, ", Size(ledger_.limit), ".");
  }

  std::string WhyOfNoUse() const {
    if (!state_.refused_by_pool) return StrCat(", where ", failure_.api, " cannot use it.");
    if (!failure_.largest_hole) {
      return StrCat(state_.stats.cached() < state_.request
                        ? StrCat(" and ", Size(Headroom(state_)), " outside it")
                        : "",
                    ": enough in total, but no single hole was large enough.");
    }
    if (failure_.pool == proto::STREAM_ORDERED) return ", which does not show where its holes are.";
    if (failure_.largest_hole == 0) return ", all of it kept for other streams, pools or sizes.";
    return StrCat("; the largest usable hole was ", Size(failure_.largest_hole), ".");
  }

  // vLLM compares what it will need with its budget before it allocates.
  std::string Budget(const logs::LoggedFailure& logged, const char* what,
                     const std::optional<uint64_t>& bytes) const {
    return StrCat("The model needs ", Size(ledger_.live), " for its weights and working memory",
                  logged.wanted ? " and one request's KV cache" : "", ", and the ", what, " is ",
                  Size(bytes), ".");
  }

  std::string Capacity(const Cause& cause) const {
    if (logged_ != nullptr && logged_->limit_is_budget)
      return Budget(*logged_, "whole GPU", ledger_.total);
    if (!ledger_.live) return StrCat("Live data filled ", pool_, ".");
    const bool is_of_limit = LimitIsAutomatic(state_);
    const std::optional<uint64_t> whole = is_of_limit ? ledger_.limit : ledger_.total;
    std::string text = StrCat("Live data took ", Size(cause.bytes));
    if (logged_ != nullptr && whole && cause.bytes > whole) {
      return StrCat(text, ", more than the GPU's ", Size(whole), ".");
    }
    if (is_of_limit) absl::StrAppend(&text, " of the ", Size(whole), " that ", pool_, " can have");
    if (ledger_.total) absl::StrAppend(&text, " of the GPU's ", Size(ledger_.total));
    if (DriverRoundingMatters(state_))
      absl::StrAppend(&text, ", the driver's rounding to 2 MiB pages took ",
                      Size(state_.device.driver_rounding));
    if (!is_of_limit && ledger_.free)
      absl::StrAppend(&text, ", and ", Size(ledger_.free), " was free");
    return text + ".";
  }

  std::string Limit() const {
    if (logged_ != nullptr && logged_->limit_is_budget && ledger_.live) {
      return StrCat(Budget(*logged_, "share that it may use", ledger_.limit), " The GPU has ",
                    Size(ledger_.total), ".");
    }
    if (logged_ != nullptr && (!ledger_.limit || !ledger_.reserved)) {
      return StrCat("It stopped at its own configured limit, not at the end of the GPU's memory",
                    logged_->wanted ? StrCat("; its cache needed ", Size(logged_->wanted)) : "",
                    ". The log does not show whether the GPU has room for a higher one.");
    }
    return StrCat(ledger_.free ? StrCat("The GPU had ", Size(ledger_.free), " free, but ")
                               : "The request was over a limit: ",
                  pool_, " had reserved ", Size(state_.stats.reserved),
                  ledger_.limit ? StrCat(" of its limit of ", Size(ledger_.limit), ".")
                                : " and would not grow, so it has a limit.");
  }

  std::string OtherProcesses(const Cause& cause) const {
    const DeviceUsage& usage = DecisiveUsage(state_);
    NamedSizes shares;
    if (logged_ == nullptr || !usage.listed.empty())
      shares.emplace_back(
          logged_ == nullptr ? "ones that NVML does not list from here" : "unlisted ones",
          usage.unlisted);
    for (const OtherProcess& other : usage.listed) shares.emplace_back(NameOf(other), other.bytes);
    const std::string held = StrCat(usage.own_pid == 0 && usage.unlisted != 0 ? "about " : "",
                                    Size(cause.bytes), " of the GPU's ", Size(ledger_.total),
                                    shares.empty() ? "" : ": ", LargestTwo(shares), ".");
    if (logged_ != nullptr && logged_->wanted) {
      return StrCat("Other processes held ", held, " That left ", Size(state_.free), " of the ",
                    Size(logged_->wanted), " that ", failure_.api, " needs to start.");
    }
    if (&usage == &state_.usage && (logged_ == nullptr || !state_.pool_init))
      return "Other processes held " + held;
    return StrCat(pool_, " took its size from what was free at ",
                  failure_.at ? FormatTime(usage.at.time_us) : "its start",
                  ", when other processes held ", held);
  }

  std::string NonFramework(const Cause& cause) const {
    const std::string held = StrCat("This process held ", Size(cause.bytes), " outside ", pool_);
    const uint64_t context = LargestContext(ledger_.total.value_or(0));
    if (log_ != nullptr && log_->vendor != logs::Vendor::kNvidia) return held + ".";
    if (!ledger_.stats)
      return StrCat(held, ". A CUDA context takes at most ", Size(context),
                    ", so other libraries had the rest.");
    NamedSizes shares;
    for (const AllocationGroup& library : failure_.outside_pools)
      shares.emplace_back(library.name, library.bytes);
    for (const PoolStats& pool : failure_.pools) {
      if (pool.framework != failure_.pool)
        shares.emplace_back(PoolName(pool.framework), pool.stats.reserved - pool.stats.borrowed);
    }
    if (ledger_.unattributed > context)
      shares.emplace_back("its CUDA context, modules and kernels' stacks",
                          ledger_.unattributed.value_or(0));
    return StrCat(held, shares.empty() ? "" : ": ", LargestTwo(shares), ".");
  }

  std::string Undetermined(const Cause& cause) const {
    if (state_.wanted_addresses)
      return "That call reserves addresses, not memory. Check the size that it asks for, and "
             "`ulimit -v`.";
    if (state_.memory == proto::MANAGED)
      return "Managed memory may lie on the host too, and the trace does not show the host's RAM.";
    if (cause.bytes && !ledger_.total) {
      return StrCat("The GPU would not let ", pool_, " grow past ", Size(ledger_.reserved),
                    ", though its limit is ", Size(ledger_.limit),
                    ". Another process or library took the rest; ", monitor_, " shows which.");
    }
    if (cause.bytes) {
      return StrCat(Size(cause.bytes), " of the GPU's ", Size(ledger_.total), " was outside ",
                    pool_, ", more than a context takes. That may be another process, or ",
                    LimitIsAutomatic(state_) ? "a configured limit" : "another library in this one",
                    "; ", monitor_, " during the job shows which.");
    }
    if (logged_ != nullptr && (logged_->limit_is_automatic || logged_->wanted ||
                               state_.hints.lacks_request || state_.hints.lacks_pool)) {
      return WhatTheLogLacks(*log_, *logged_, state_, pool_);
    }
    if (ExceedsAllThatIsKnown(state_)) {
      return StrCat("That is more than the ", Size(state_.stats.reserved), " reserved and the ",
                    Size(state_.free),
                    " free together. Either the GPU is too small for it, or something else held "
                    "the rest; the GPU's size is not shown.");
    }
    if (state_.free) {
      return StrCat("The GPU reported ", Size(state_.free),
                    " free just after. Look for a quota, a limit on address space, or another "
                    "process that came and went.");
    }
    return "This process's own allocations left room, but the driver gave no figure for free "
           "memory. `nvidia-smi` during the job shows what else uses the GPU.";
  }

  const Failure& failure_;
  const FailureState& state_;
  const DeviceLedger& ledger_;
  const logs::LogFacts* log_;
  const logs::LoggedFailure* logged_;
  std::string monitor_;
  std::string pool_;
};

}  // namespace

Lines ReasonLines(const Diagnosis& diagnosis, const Failure& failure) {
  const Reasons reasons(failure, diagnosis);
  const std::string categories = FormatCategories(failure.categories.value_or(CategoryTotals()));
  Lines lines;
  for (const Cause& cause : diagnosis.causes) {
    if (cause.kind == CauseKind::kLeak && diagnosis.trends.leak) {
      Append(LeakLines(*diagnosis.trends.leak), lines);
    } else if (cause.kind != CauseKind::kHostOom || HostOomOf(diagnosis) == nullptr) {
      lines.emplace_back(reasons.For(cause));
    }
    if (cause.kind == CauseKind::kCapacity && !categories.empty())
      lines.push_back(Indented(StrCat("By category: ", categories, ".")));
    if (cause.kind == CauseKind::kCapacity && !diagnosis.Blames(CauseKind::kLeak)) {
      for (const Line& line : HolderLines(diagnosis.held_by, failure.state.device.live))
        lines.push_back(Indented(line));
    }
  }
  if (const logs::LoggedFailure* logged = diagnosis.logged_failure())
    reasons.AddLogFigures(*logged, lines);
  return lines;
}

std::string FormatCategories(const CategoryTotals& totals) {
  const uint64_t total = std::reduce(totals.bytes.begin(), totals.bytes.end());
  if (totals[Category::kUnknown] >= total - total / 10) return {};
  std::vector<Category> categories;
  for (size_t i = 0; i < CategoryTotals::kSize; ++i) {
    if (totals.bytes[i] > total / 100) categories.push_back(static_cast<Category>(i));
  }
  std::ranges::stable_sort(categories, std::greater(), [&](Category each) { return totals[each]; });
  return absl::StrJoin(categories, ", ", [&](std::string* out, Category category) {
    absl::StrAppend(out, WordsFor(category), " ", FormatBytes(totals[category]));
  });
}

Lines LeakLines(const Leak& leak) {
  const LeakingLine& worst = leak.lines.front();
  const auto [lead, detail] = FormatSite(worst.site);
  Lines lines = {{Role::kWarning, "Leak",
                  StrCat(": live memory grows by ", FormatBytes(leak.bytes_per_step),
                         " a step, and ", FormatBytes(leak.bytes), " has accumulated.",
                         leak.runs_out_at_step ? StrCat(" It will run out at about step ",
                                                        *leak.runs_out_at_step, ".")
                                               : "")},
                 Indented(StrCat(FormatBytes(worst.bytes_per_step), " a step from ", lead))};
  if (!detail.empty()) lines.push_back(Indented(detail, 2));
  if (leak.lines.size() > 1) lines.push_back(JsonHint(Counted(leak.lines.size() - 1, "more line")));
  for (const Line& line : HolderLines(leak.held_by, leak.bytes)) lines.push_back(Indented(line));
  return lines;
}

}  // namespace vramtrace
