#include "tools/diagnose/causes.h"

#include <algorithm>
#include <functional>

namespace vramtrace {
namespace {

// Free bytes in the pool below both of these are strays, which every full pool has.
constexpr double kNegligibleShare = 0.02;
constexpr uint64_t kNegligibleBytes = 256 * kMiB;
// With this share of the pool's reach live, capacity is a cause beside fragmentation.
constexpr double kFullShare = 0.9;
// Below this share, a request that would fill the pool says more about the request than the pool.
constexpr double kCrowdedShare = 0.75;
// With this share of a limit stranded, fragmentation matters more than the limit.
constexpr double kBadlyFragmentedShare = 0.25;
// Memory held elsewhere is a leading cause from this share of the device.
constexpr double kNoticeableShare = 0.05;
// A driver keeps a little of what it reports as free.
constexpr double kDriverSlackShare = 0.02;
// Stands in for the size of a device that is not shown.
constexpr uint64_t kMoreThanAnyDevice = 512 * kGiB;

uint64_t Share(uint64_t bytes, double share) {
  return static_cast<uint64_t>(static_cast<double>(bytes) * share);
}

std::optional<uint64_t> LimitOn(const FailureState& state) {
  return state.refused_by_pool ? state.stats.limit : std::nullopt;
}

// A limit that the framework set to whatever was free stands for the device, not for a choice.
bool LimitIsAutomatic(const FailureState& state) {
  return LimitOn(state) && state.pool_init && state.pool_init->set_limit;
}

// What the pool has, and could still get.
uint64_t MaxPoolSize(const FailureState& state) { return state.stats.reserved + Headroom(state); }

bool IsNegligible(uint64_t bytes, const FailureState& state) {
  return bytes <= std::min(kNegligibleBytes, Share(MaxPoolSize(state), kNegligibleShare));
}

bool IsFragmented(const FailureState& state) {
  const uint64_t cached = state.stats.cached();
  const bool would_cover =
      cached >= state.request || cached + Headroom(state) >= state.needed;
  return would_cover && !IsNegligible(cached, state);
}

// Whether even a perfectly packed pool would be full once this request was served.
bool WouldBeFull(const FailureState& state) {
  const uint64_t held = state.stats.held();
  return held >= Share(MaxPoolSize(state), kCrowdedShare) &&
         IsNegligible(SaturatingSub(MaxPoolSize(state), held + state.request), state);
}

bool IsMostlyLive(const FailureState& state, uint64_t live) {
  return !IsFragmented(state) && live >= state.total.value_or(UINT64_MAX) / 2;
}

uint64_t Shortfall(const FailureState& state) {
  return SaturatingSub(state.request, Headroom(state) + state.stats.cached());
}

// What this process holds outside the pool, as far as that decided the pool's room.
uint64_t OwnElsewhere(const FailureState& state) {
  if (LimitIsAutomatic(state) && !state.driver_refused && state.pool_init) {
    return state.pool_init->outside;
  }
  const bool has_pool = state.refused_by_pool || state.stats.reserved != 0;
  return has_pool ? SaturatingSub(state.stats.outside_pools(), state.stats.driver_rounding) : 0;
}

// Memory that is neither live nor in the pool, where together it would have covered the request.
std::vector<Cause> HeldElsewhere(const FailureState& state) {
  const uint64_t total = state.total.value_or(0);
  uint64_t unseen = state.unattributed().value_or(0);
  if (unseen <= LargestContext(total)) unseen = 0;
  // What was free when the pool started, and is not in it, has gone to someone since.
  if (!state.total && state.driver_refused && LimitIsAutomatic(state)) {
    unseen = SaturatingSub(state.stats.limit.value_or(0), state.stats.reserved);
  }
  // Only NVML can tell whether what no event accounts for is this process's or a neighbour's.
  const bool is_own = state.usage.own_pid != 0;
  std::vector<Cause> causes = {
      {CauseKind::kOtherProcess, DecisiveUsage(state).others},
      {CauseKind::kNonFramework, OwnElsewhere(state) + (is_own ? unseen : 0)},
      {CauseKind::kUndetermined, is_own ? 0 : unseen}};
  std::erase_if(causes,
                [&](const Cause& cause) { return cause.bytes <= Share(total, kNoticeableShare); });
  uint64_t together = 0;
  for (const Cause& cause : causes) together += cause.bytes.value_or(0);
  return together >= Shortfall(state) ? causes : std::vector<Cause>();
}

std::vector<Cause> ClassifyUnderLimit(const FailureState& state) {
  std::vector<Cause> causes = {{CauseKind::kLimit, state.stats.limit}};
  if (IsFragmented(state)) {
    const uint64_t cached = state.stats.cached();
    const bool leads = cached >= Share(MaxPoolSize(state), kBadlyFragmentedShare);
    causes.insert(leads ? causes.begin() : causes.end(), {CauseKind::kFragmentation, cached});
    // Had it got its memory in one piece, it might not have been in pieces now.
    if (const DeviceUsage& usage_then = DecisiveUsage(state);
        &usage_then != &state.usage && !IsNegligible(usage_then.others, state)) {
      causes.insert(causes.begin(), {CauseKind::kOtherProcess, usage_then.others});
    }
  }
  return causes;
}

std::vector<Cause> ClassifyFullDevice(const FailureState& state) {
  const MemoryStats& stats = state.stats;
  std::vector<Cause> causes = HeldElsewhere(state);
  const bool is_alone = causes.empty();
  if (IsFragmented(state)) causes.push_back({CauseKind::kFragmentation, stats.cached()});
  std::ranges::stable_sort(causes, std::greater(), &Cause::bytes);

  const uint64_t live = state.refused_by_pool || stats.reserved != 0
                            ? stats.live
                            : stats.driver - stats.driver_rounding;
  const bool is_nearly_full = is_alone && stats.held() >= Share(MaxPoolSize(state), kFullShare);
  const bool leads = causes.empty() || (is_alone && WouldBeFull(state));
  // If mostly live, what is held elsewhere only tipped it over.
  if (leads || is_nearly_full || IsMostlyLive(state, live)) {
    causes.insert(leads ? causes.begin() : causes.end(), {CauseKind::kCapacity, live});
  }
  // A few idle contexts are no leading cause, but they are the easiest memory to get back.
  const uint64_t others = DecisiveUsage(state).others;
  if (is_alone && others >= state.request && others >= Shortfall(state) &&
      !IsNegligible(others, state)) {
    causes.push_back({CauseKind::kOtherProcess, others});
  }
  return causes;
}

bool HadRoom(const FailureState& state) {
  const uint64_t total = state.total.value_or(UINT64_MAX);
  if (!state.free) return state.needed <= SaturatingSub(total, state.stats.driver);
  return SaturatingSub(*state.free, state.needed) >
         Share(state.total.value_or(*state.free + state.stats.reserved),
               kDriverSlackShare);
}

// With no figures for the pool, only what the allocator or the device said outright counts.
std::vector<Cause> ClassifyUnseenPool(const FailureState& state, const Partial& partial) {
  if (partial.blames_cap) return {{CauseKind::kLimit, state.stats.limit}};
  const uint64_t others = DecisiveUsage(state).others;
  if (others > Share(state.total.value_or(0), kNoticeableShare) &&
      (LimitIsAutomatic(state) || !HadRoom(state)) &&
      others >= SaturatingSub(state.needed, Headroom(state))) {
    return {{CauseKind::kOtherProcess, others}};
  }
  const bool is_full = partial.live_share >= kFullShare && !state.driver_refused;
  return {{is_full ? CauseKind::kCapacity : CauseKind::kUndetermined}};
}

}  // namespace

uint64_t LargestContext(uint64_t total) { return std::min(3 * kGiB / 2, total / 4); }

const DeviceUsage& DecisiveUsage(const FailureState& state) {
  if (!state.pool_init || !state.refused_by_pool) return state.usage;
  const DeviceUsage& at_start = state.pool_init->usage;
  // Whoever came later took nothing from a pool that was already at its limit.
  const bool now_matters = state.driver_refused && state.usage.others >= at_start.others;
  return now_matters ? state.usage : at_start;
}

bool DriverRoundingMatters(const FailureState& state) {
  return state.total &&
         state.device.driver_rounding > Share(*state.total, kNoticeableShare);
}

bool LimitBinds(const FailureState& state) {
  if (!state.refused_by_pool || state.free.value_or(UINT64_MAX) < state.needed) {
    return false;
  }
  if (const auto limit = LimitOn(state)) {
    return !LimitIsAutomatic(state) &&
           state.needed > SaturatingSub(*limit, state.stats.reserved);
  }
  // A snapshot shows neither the device nor its refusals, so there the room has to be plain.
  if (!state.free || (!state.total && !HadRoom(state))) return false;
  // A pool that gives up without asking the driver has a cap, even if we did not see it set.
  return !state.driver_refused && state.stats.unbacked == 0;
}

uint64_t UsableFree(const FailureState& state) {
  const uint64_t free = state.free.value_or(0);
  return state.driver_refused ? std::min(free, SaturatingSub(state.needed, 1)) : free;
}

uint64_t Headroom(const FailureState& state) {
  const uint64_t free = UsableFree(state);
  if (const auto limit = LimitOn(state)) {
    return std::min(free, SaturatingSub(*limit, state.stats.reserved));
  }
  return LimitBinds(state) ? 0 : free;
}

bool ExceedsAllThatIsKnown(const FailureState& state) {
  return !state.total && state.free && !LimitOn(state) &&
         state.request > state.stats.reserved + *state.free;
}

std::vector<Cause> ClassifyOom(const FailureState& state, const Partial& partial) {
  if (state.memory == proto::PINNED_HOST) {
    return {{CauseKind::kHostOom, state.device.pinned_host}};
  }
  if (state.memory == proto::MANAGED || state.wanted_addresses)
    return {{CauseKind::kUndetermined}};

  const bool is_automatic = LimitIsAutomatic(state);
  uint64_t ceiling = LimitOn(state).value_or(UINT64_MAX);
  if (is_automatic) ceiling += DecisiveUsage(state).others + OwnElsewhere(state);
  if (state.request > std::min(state.total.value_or(kMoreThanAnyDevice), ceiling)) {
    std::vector<Cause> causes = {{CauseKind::kOversizedRequest, state.request}};
    if (LimitBinds(state)) causes.push_back({CauseKind::kLimit, state.stats.limit});
    return causes;
  }
  if (partial.lacks_request || ExceedsAllThatIsKnown(state)) return {{CauseKind::kUndetermined}};
  if (partial.lacks_pool) return ClassifyUnseenPool(state, partial);
  if (LimitBinds(state)) return ClassifyUnderLimit(state);
  if (!is_automatic && HadRoom(state)) return {{CauseKind::kUndetermined}};
  return ClassifyFullDevice(state);
}

}  // namespace vramtrace
