#include "tools/diagnose/causes.h"

#include <algorithm>
#include <functional>

namespace vramtrace {
namespace {

// Free bytes in the pool below both of these are strays, which every full pool has.
constexpr double kStrayShare = 0.02;
constexpr uint64_t kStrayBytes = 256 * kMiB;
// With this share of the pool's reach live, capacity is a cause beside fragmentation.
constexpr double kFullShare = 0.9;
// Below this share, a request that would fill the pool says more about the request than the pool.
constexpr double kCrowdedShare = 0.75;
// With this share of a limit stranded, fragmentation matters more than the limit.
constexpr double kBadlyStrandedShare = 0.25;
// Memory held elsewhere is a leading cause from this share of the device.
constexpr double kNoticeableShare = 0.05;
// A driver keeps a little of what it reports as free.
constexpr double kDriverSlackShare = 0.02;
// Stands in for the size of a device that is not shown.
constexpr uint64_t kMoreThanAnyDevice = 512 * kGiB;

uint64_t Share(uint64_t bytes, double share) {
  return static_cast<uint64_t>(static_cast<double>(bytes) * share);
}

std::optional<uint64_t> LimitOn(const Evidence& evidence) {
  return evidence.refused_by_pool ? evidence.figures.limit : std::nullopt;
}

// A limit that the framework set to whatever was free stands for the device, not for a choice.
bool LimitIsAutomatic(const Evidence& evidence) {
  return LimitOn(evidence) && evidence.sizing && evidence.sizing->set_limit;
}

// What the pool has, and could still get.
uint64_t Reach(const Evidence& evidence) { return evidence.figures.reserved + Headroom(evidence); }

bool IsStray(uint64_t bytes, const Evidence& evidence) {
  return bytes <= std::min(kStrayBytes, Share(Reach(evidence), kStrayShare));
}

bool IsFragmented(const Evidence& evidence) {
  const uint64_t cached = evidence.figures.cached();
  const bool would_cover =
      cached >= evidence.request || cached + Headroom(evidence) >= evidence.needed;
  return would_cover && !IsStray(cached, evidence);
}

// Whether even a perfectly packed pool would be full once this request was served.
bool WouldBeFull(const Evidence& evidence) {
  const uint64_t held = evidence.figures.held();
  return held >= Share(Reach(evidence), kCrowdedShare) &&
         IsStray(Excess(Reach(evidence), held + evidence.request), evidence);
}

bool IsMostlyLive(const Evidence& evidence, uint64_t live) {
  return !IsFragmented(evidence) && live >= evidence.total.value_or(UINT64_MAX) / 2;
}

uint64_t Shortfall(const Evidence& evidence) {
  return Excess(evidence.request, Headroom(evidence) + evidence.figures.cached());
}

// What this process holds outside the pool, as far as that decided the pool's room.
uint64_t OwnElsewhere(const Evidence& evidence) {
  if (LimitIsAutomatic(evidence) && !evidence.driver_refused && evidence.sizing) {
    return evidence.sizing->outside;
  }
  const bool has_pool = evidence.refused_by_pool || evidence.figures.reserved != 0;
  return has_pool ? Excess(evidence.figures.outside_pools(), evidence.figures.driver_rounding) : 0;
}

// Memory that is neither live nor in the pool, where together it would have covered the request.
std::vector<Cause> HeldElsewhere(const Evidence& evidence) {
  const uint64_t total = evidence.total.value_or(0);
  uint64_t unseen = evidence.unattributed().value_or(0);
  if (unseen <= LargestContext(total)) unseen = 0;
  // What was free when the pool started, and is not in it, has gone to someone since.
  if (!evidence.total && evidence.driver_refused && LimitIsAutomatic(evidence)) {
    unseen = Excess(evidence.figures.limit.value_or(0), evidence.figures.reserved);
  }
  // Only NVML can tell whether what no event accounts for is this process's or a neighbour's.
  const bool is_own = evidence.occupancy.own_pid != 0;
  std::vector<Cause> causes = {
      {CauseKind::kOtherProcess, CrowdingOf(evidence).others},
      {CauseKind::kNonFramework, OwnElsewhere(evidence) + (is_own ? unseen : 0)},
      {CauseKind::kUndetermined, is_own ? 0 : unseen}};
  std::erase_if(causes,
                [&](const Cause& cause) { return cause.bytes <= Share(total, kNoticeableShare); });
  uint64_t together = 0;
  for (const Cause& cause : causes) together += cause.bytes.value_or(0);
  return together >= Shortfall(evidence) ? causes : std::vector<Cause>();
}

std::vector<Cause> JudgeUnderLimit(const Evidence& evidence) {
  std::vector<Cause> causes = {{CauseKind::kLimit, evidence.figures.limit}};
  if (IsFragmented(evidence)) {
    const uint64_t cached = evidence.figures.cached();
    const bool leads = cached >= Share(Reach(evidence), kBadlyStrandedShare);
    causes.insert(leads ? causes.begin() : causes.end(), {CauseKind::kFragmentation, cached});
    // Had it got its memory in one piece, it might not have been in pieces now.
    if (const Occupancy& crowding = CrowdingOf(evidence);
        &crowding != &evidence.occupancy && !IsStray(crowding.others, evidence)) {
      causes.insert(causes.begin(), {CauseKind::kOtherProcess, crowding.others});
    }
  }
  return causes;
}

std::vector<Cause> JudgeFullDevice(const Evidence& evidence) {
  const Figures& figures = evidence.figures;
  std::vector<Cause> causes = HeldElsewhere(evidence);
  const bool is_alone = causes.empty();
  if (IsFragmented(evidence)) causes.push_back({CauseKind::kFragmentation, figures.cached()});
  std::ranges::stable_sort(causes, std::greater(), &Cause::bytes);

  const uint64_t live = evidence.refused_by_pool || figures.reserved != 0
                            ? figures.live
                            : figures.driver - figures.driver_rounding;
  const bool is_nearly_full = is_alone && figures.held() >= Share(Reach(evidence), kFullShare);
  const bool leads = causes.empty() || (is_alone && WouldBeFull(evidence));
  // If mostly live, what is held elsewhere only tipped it over.
  if (leads || is_nearly_full || IsMostlyLive(evidence, live)) {
    causes.insert(leads ? causes.begin() : causes.end(), {CauseKind::kCapacity, live});
  }
  // A few idle contexts are no leading cause, but they are the easiest memory to get back.
  const uint64_t others = CrowdingOf(evidence).others;
  if (is_alone && others >= evidence.request && others >= Shortfall(evidence) &&
      !IsStray(others, evidence)) {
    causes.push_back({CauseKind::kOtherProcess, others});
  }
  return causes;
}

bool HadRoom(const Evidence& evidence) {
  const uint64_t total = evidence.total.value_or(UINT64_MAX);
  if (!evidence.free) return evidence.needed <= Excess(total, evidence.figures.driver);
  return Excess(*evidence.free, evidence.needed) >
         Share(evidence.total.value_or(*evidence.free + evidence.figures.reserved),
               kDriverSlackShare);
}

// With no figures for the pool, only what the allocator or the device said outright counts.
std::vector<Cause> JudgeUnseenPool(const Evidence& evidence, const Partial& partial) {
  if (partial.blames_cap) return {{CauseKind::kLimit, evidence.figures.limit}};
  const uint64_t others = CrowdingOf(evidence).others;
  if (others > Share(evidence.total.value_or(0), kNoticeableShare) &&
      (LimitIsAutomatic(evidence) || !HadRoom(evidence)) &&
      others >= Excess(evidence.needed, Headroom(evidence))) {
    return {{CauseKind::kOtherProcess, others}};
  }
  const bool is_full = partial.live_share >= kFullShare && !evidence.driver_refused;
  return {{is_full ? CauseKind::kCapacity : CauseKind::kUndetermined}};
}

}  // namespace

uint64_t LargestContext(uint64_t total) { return std::min(3 * kGiB / 2, total / 4); }

const Occupancy& CrowdingOf(const Evidence& evidence) {
  if (!evidence.sizing || !evidence.refused_by_pool) return evidence.occupancy;
  const Occupancy& at_start = evidence.sizing->occupancy;
  // Whoever came later took nothing from a pool that was already at its limit.
  const bool now_matters = evidence.driver_refused && evidence.occupancy.others >= at_start.others;
  return now_matters ? evidence.occupancy : at_start;
}

bool DriverRoundingMatters(const Evidence& evidence) {
  return evidence.total &&
         evidence.device.driver_rounding > Share(*evidence.total, kNoticeableShare);
}

bool LimitBinds(const Evidence& evidence) {
  if (!evidence.refused_by_pool || evidence.free.value_or(UINT64_MAX) < evidence.needed) {
    return false;
  }
  if (const auto limit = LimitOn(evidence)) {
    return !LimitIsAutomatic(evidence) &&
           evidence.needed > Excess(*limit, evidence.figures.reserved);
  }
  // A snapshot shows neither the device nor its refusals, so there the room has to be plain.
  if (!evidence.free || (!evidence.total && !HadRoom(evidence))) return false;
  // A pool that gives up without asking the driver has a cap, even if we did not see it set.
  return !evidence.driver_refused && evidence.figures.unbacked == 0;
}

uint64_t UsableFree(const Evidence& evidence) {
  const uint64_t free = evidence.free.value_or(0);
  return evidence.driver_refused ? std::min(free, Excess(evidence.needed, 1)) : free;
}

uint64_t Headroom(const Evidence& evidence) {
  const uint64_t free = UsableFree(evidence);
  if (const auto limit = LimitOn(evidence)) {
    return std::min(free, Excess(*limit, evidence.figures.reserved));
  }
  return LimitBinds(evidence) ? 0 : free;
}

bool ExceedsAllThatIsKnown(const Evidence& evidence) {
  return !evidence.total && evidence.free && !LimitOn(evidence) &&
         evidence.request > evidence.figures.reserved + *evidence.free;
}

std::vector<Cause> Judge(const Evidence& evidence, const Partial& partial) {
  if (evidence.memory == proto::PINNED_HOST) {
    return {{CauseKind::kHostOom, evidence.device.pinned_host}};
  }
  if (evidence.memory == proto::MANAGED || evidence.wanted_addresses)
    return {{CauseKind::kUndetermined}};

  const bool is_automatic = LimitIsAutomatic(evidence);
  uint64_t ceiling = LimitOn(evidence).value_or(UINT64_MAX);
  if (is_automatic) ceiling += CrowdingOf(evidence).others + OwnElsewhere(evidence);
  if (evidence.request > std::min(evidence.total.value_or(kMoreThanAnyDevice), ceiling)) {
    std::vector<Cause> causes = {{CauseKind::kOversizedRequest, evidence.request}};
    if (LimitBinds(evidence)) causes.push_back({CauseKind::kLimit, evidence.figures.limit});
    return causes;
  }
  if (partial.lacks_request || ExceedsAllThatIsKnown(evidence)) return {{CauseKind::kUndetermined}};
  if (partial.lacks_pool) return JudgeUnseenPool(evidence, partial);
  if (LimitBinds(evidence)) return JudgeUnderLimit(evidence);
  if (!is_automatic && HadRoom(evidence)) return {{CauseKind::kUndetermined}};
  return JudgeFullDevice(evidence);
}

}  // namespace vramtrace
