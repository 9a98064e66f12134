#include "tools/diagnose/causes.h"

#include <algorithm>
#include <functional>

#include "tools/diagnose/plans.h"

namespace vramtrace {
namespace {

// Free bytes in the pool below both of these are negligible: every full pool has that many.
constexpr double kNegligibleShare = 0.02;
constexpr uint64_t kNegligibleBytes = 256 * kMiB;
// With this share of the pool's largest size live, capacity is a cause beside fragmentation.
constexpr double kFullShare = 0.9;
// Below this share, a request that would fill the pool says more about the request than the pool.
constexpr double kCrowdedShare = 0.75;
// With this share of a limit free but unusable, fragmentation matters more than the limit.
constexpr double kBadlyFragmentedShare = 0.25;
// Stands in for the size of a device that is not shown.
constexpr uint64_t kMoreThanAnyDevice = 512 * kGiB;

bool IsNegligible(uint64_t bytes, const FailureState& state) {
  return bytes <= std::min(kNegligibleBytes, ShareOf(RoomOfPool(state), kNegligibleShare));
}

// A graph's private pool looks free between replays, but is not.
uint64_t HoleBytes(const FailureState& state) {
  return SaturatingSub(state.stats.cached(), state.idle_in_graphs);
}

bool IsFragmented(const FailureState& state) {
  const uint64_t cached = HoleBytes(state);
  const bool would_cover = cached >= state.request || cached + Headroom(state) >= state.needed;
  // No packing puts more on a device than it has.
  return would_cover && state.stats.live <= state.total.value_or(UINT64_MAX) &&
         !IsNegligible(cached, state);
}

// Whether even a perfectly packed pool would be full once this request was served.
bool WouldBeFull(const FailureState& state) {
  const uint64_t held = state.stats.held();
  return held >= ShareOf(RoomOfPool(state), kCrowdedShare) &&
         IsNegligible(SaturatingSub(RoomOfPool(state), held + state.request), state);
}

bool IsMostlyLive(const FailureState& state, uint64_t live) {
  return !IsFragmented(state) && live >= state.total.value_or(UINT64_MAX) / 2;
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
  // Only NVML can tell whether what no event accounts for is this process's or another process's.
  const bool is_own = state.usage.own_pid != 0;
  std::vector<Cause> causes = {
      {CauseKind::kOtherProcess, DecisiveUsage(state).others},
      {CauseKind::kNonFramework, OwnElsewhere(state) + (is_own ? unseen : 0)},
      {CauseKind::kUndetermined, is_own ? 0 : unseen}};
  std::erase_if(
      causes, [&](const Cause& cause) { return cause.bytes <= ShareOf(total, kNoticeableShare); });
  uint64_t together = 0;
  for (const Cause& cause : causes) together += cause.bytes.value_or(0);
  return together >= Shortfall(state) ? causes : std::vector<Cause>();
}

std::vector<Cause> ClassifyUnderLimit(const FailureState& state) {
  std::vector<Cause> causes = {{CauseKind::kLimit, state.stats.limit}};
  if (IsFragmented(state)) {
    const uint64_t cached = HoleBytes(state);
    const bool leads = cached >= ShareOf(RoomOfPool(state), kBadlyFragmentedShare);
    causes.insert(leads ? causes.begin() : causes.end(), {CauseKind::kFragmentation, cached});
    // Other processes made the pool start small, so it grew in regions that cannot merge.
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
  if (IsFragmented(state)) causes.push_back({CauseKind::kFragmentation, HoleBytes(state)});
  // What no one is known to hold has the context in it, which nothing wins back.
  std::ranges::stable_sort(causes, std::greater(), [&state](const Cause& cause) {
    const bool has_context = cause.kind == CauseKind::kUndetermined;
    return SaturatingSub(cause.bytes.value_or(0),
                         has_context ? LargestContext(state.total.value_or(0)) : 0);
  });

  const uint64_t live = state.refused_by_pool || stats.reserved != 0
                            ? stats.live
                            : stats.driver - stats.driver_rounding;
  const bool is_nearly_full = is_alone && stats.held() >= ShareOf(RoomOfPool(state), kFullShare);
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

// With no figures for the pool, only what the allocator or the device said outright counts.
std::vector<Cause> ClassifyUnseenPool(const FailureState& state) {
  if (state.hints.blames_cap) return {{CauseKind::kLimit, state.stats.limit}};
  const uint64_t others = DecisiveUsage(state).others;
  if (others > ShareOf(state.total.value_or(0), kNoticeableShare) &&
      (LimitIsAutomatic(state) || !HadRoom(state)) &&
      others >= SaturatingSub(state.needed, Headroom(state))) {
    return {{CauseKind::kOtherProcess, others}};
  }
  const bool is_full = state.hints.live_share >= kFullShare && !state.driver_refused;
  return {{is_full ? CauseKind::kCapacity : CauseKind::kUndetermined}};
}

}  // namespace

std::vector<Cause> ClassifyOom(const FailureState& state) {
  if (state.memory == proto::PINNED_HOST) {
    return {{CauseKind::kHostOom, state.device.pinned_host}};
  }
  if (state.memory == proto::MANAGED || state.wanted_addresses) return {{CauseKind::kUndetermined}};

  if (state.hints.exceeds_buffer_limit) return {{CauseKind::kOversizedRequest, state.request}};

  const bool is_automatic = LimitIsAutomatic(state);
  uint64_t ceiling = state.limit().value_or(UINT64_MAX);
  if (is_automatic) ceiling += DecisiveUsage(state).others + OwnElsewhere(state);
  if (state.request > std::min(state.total.value_or(kMoreThanAnyDevice), ceiling)) {
    std::vector<Cause> causes = {{CauseKind::kOversizedRequest, state.request}};
    if (LimitBinds(state)) causes.push_back({CauseKind::kLimit, state.stats.limit});
    return causes;
  }
  if (state.hints.lacks_request || ExceedsAllThatIsKnown(state))
    return {{CauseKind::kUndetermined}};
  if (state.hints.lacks_pool) return ClassifyUnseenPool(state);
  if (LimitBinds(state)) return ClassifyUnderLimit(state);
  if (!is_automatic && HadRoom(state)) return {{CauseKind::kUndetermined}};
  return ClassifyFullDevice(state);
}

void BlameCapacity(Diagnosis& diagnosis) {
  std::vector<Cause>& causes = diagnosis.causes;
  if (!diagnosis.failure || !(diagnosis.NeedsLargerCard() || GathersPredictions(diagnosis)) ||
      causes.front().kind == CauseKind::kOversizedRequest) {
    return;
  }
  // The need counts the process's other libraries too.
  if (const Cause& lead = causes.front();
      lead.kind == CauseKind::kNonFramework && diagnosis.needs &&
      SaturatingSub(diagnosis.needs->likely.value_or(0), lead.bytes.value_or(0)) <
          diagnosis.failure->state.total) {
    return;
  }
  std::erase_if(causes, [](const Cause& each) {
    return each.kind == CauseKind::kCapacity || each.kind == CauseKind::kFragmentation;
  });
  causes.insert(causes.begin(), {CauseKind::kCapacity, diagnosis.failure->state.stats.live});
}

void BlameLeak(const Leak& leak, Diagnosis& diagnosis) {
  std::vector<Cause>& causes = diagnosis.causes;
  const Cause cause{CauseKind::kLeak, leak.bytes};
  if (!diagnosis.failure) return causes.push_back(cause);
  const FailureState& state = diagnosis.failure->state;
  const CauseKind lead = causes.front().kind;
  const uint64_t live =
      std::max(state.device.live, state.device.reserved == 0 ? state.device.driver : 0);

  if (lead == CauseKind::kOversizedRequest || lead == CauseKind::kHostOom ||
      leak.bytes < Shortfall(state) || leak.bytes < live / 10) {
    return;
  }
  // Whatever else is put right, a leak fills the room that was won. Only holes can be worse.
  const bool leads =
      lead != CauseKind::kFragmentation || causes.front().bytes <= leak.bytes ||
      (diagnosis.needs && diagnosis.needs->likely > ShareOf(state.total.value_or(0), kFullShare));
  causes.insert(leads ? causes.begin() : causes.end(), cause);
}

}  // namespace vramtrace
