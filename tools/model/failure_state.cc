#include "tools/model/failure_state.h"

#include <algorithm>

namespace vramtrace {

bool LimitIsAutomatic(const FailureState& state) {
  return state.limit() && state.pool_init && state.pool_init->set_limit;
}

bool HadRoom(const FailureState& state) {
  // A driver keeps a little of what it reports as free.
  constexpr double kDriverSlackShare = 0.02;
  const uint64_t total = state.total.value_or(UINT64_MAX);
  if (!state.free) return state.needed <= SaturatingSub(total, state.stats.driver);
  return SaturatingSub(*state.free, state.needed) >
         ShareOf(state.total.value_or(*state.free + state.stats.reserved), kDriverSlackShare);
}

bool ExceedsAllThatIsKnown(const FailureState& state) {
  return !state.total && state.free && !state.limit() &&
         state.request > state.stats.reserved + *state.free;
}

const DeviceUsage& DecisiveUsage(const FailureState& state) {
  if (!state.pool_init || !state.refused_by_pool) return state.usage;
  const DeviceUsage& at_start = state.pool_init->usage;
  // Whoever came later took nothing from a pool that was already at its limit.
  const bool now_matters = state.driver_refused && state.usage.others >= at_start.others;
  return now_matters ? state.usage : at_start;
}

bool LimitBinds(const FailureState& state) {
  if (!state.refused_by_pool || state.free.value_or(UINT64_MAX) < state.needed) {
    return false;
  }
  if (const auto limit = state.limit()) {
    return !LimitIsAutomatic(state) && state.needed > SaturatingSub(*limit, state.stats.reserved);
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
  if (const auto limit = state.limit()) {
    return std::min(free, SaturatingSub(*limit, state.stats.reserved));
  }
  return LimitBinds(state) ? 0 : free;
}

bool DriverRoundingMatters(const FailureState& state) {
  return state.total && state.device.driver_rounding > ShareOf(*state.total, kNoticeableShare);
}

uint64_t Shortfall(const FailureState& state) {
  return SaturatingSub(state.request, Headroom(state) + state.stats.cached());
}

}  // namespace vramtrace
