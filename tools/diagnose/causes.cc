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
// Memory held elsewhere is worth naming from this share of the device.
constexpr double kNoticeableShare = 0.05;
// A driver keeps a little of what it reports as free.
constexpr double kDriverSlackShare = 0.02;
constexpr uint64_t kLargestContext = 3 * kGiB / 2;

uint64_t Share(uint64_t bytes, double share) {
  return static_cast<uint64_t>(static_cast<double>(bytes) * share);
}

std::optional<uint64_t> LimitOn(const Evidence& evidence) {
  return evidence.refused_by_pool ? evidence.figures.limit : std::nullopt;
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

// Memory that is neither live nor in the pool, where it would have covered the request.
std::vector<Cause> HeldElsewhere(const Evidence& evidence) {
  const uint64_t total = evidence.total.value_or(0);
  const uint64_t shortfall = Excess(evidence.request, Headroom(evidence));
  const uint64_t noticeable = std::max(shortfall, Share(total, kNoticeableShare));
  std::vector<Cause> causes;
  causes.reserve(4);
  const uint64_t outside = evidence.figures.outside_pools();
  const bool has_pool = evidence.refused_by_pool || evidence.figures.reserved != 0;
  if (has_pool && outside != 0 && outside >= noticeable) {
    causes.push_back({CauseKind::kNonFramework, outside});
  }
  // The trace cannot tell a neighbour from a kind of allocation that is not hooked.
  const uint64_t unseen = evidence.unattributed().value_or(0);
  if (unseen >= noticeable && unseen > std::min(kLargestContext, total / 4)) {
    causes.push_back({CauseKind::kUndetermined, unseen});
  }
  return causes;
}

std::vector<Cause> JudgeUnderLimit(const Evidence& evidence) {
  std::vector<Cause> causes = {{CauseKind::kLimit, evidence.figures.limit}};
  if (IsFragmented(evidence)) {
    const uint64_t cached = evidence.figures.cached();
    const bool leads = cached >= Share(Reach(evidence), kBadlyStrandedShare);
    causes.insert(leads ? causes.begin() : causes.end(), {CauseKind::kFragmentation, cached});
  }
  return causes;
}

std::vector<Cause> JudgeFullDevice(const Evidence& evidence) {
  const Figures& figures = evidence.figures;
  std::vector<Cause> causes = HeldElsewhere(evidence);
  const bool is_alone = causes.empty();
  if (IsFragmented(evidence)) causes.push_back({CauseKind::kFragmentation, figures.cached()});
  std::ranges::stable_sort(causes, std::greater(), &Cause::bytes);

  const uint64_t live = figures.reserved != 0 ? figures.live : figures.driver;
  const bool is_nearly_full = is_alone && figures.held() >= Share(Reach(evidence), kFullShare);
  // What is held elsewhere tipped it over, but live data is most of the device.
  const bool is_mostly_live =
      !IsFragmented(evidence) && live >= evidence.total.value_or(UINT64_MAX) / 2;
  const bool leads = causes.empty() || (is_alone && WouldBeFull(evidence));
  if (leads || is_nearly_full || is_mostly_live) {
    causes.insert(leads ? causes.begin() : causes.end(), {CauseKind::kCapacity, live});
  }
  return causes;
}

}  // namespace

bool LimitBinds(const Evidence& evidence) {
  if (!evidence.refused_by_pool || evidence.free.value_or(0) < evidence.needed) return false;
  if (const auto limit = LimitOn(evidence)) {
    return evidence.needed > Excess(*limit, evidence.figures.reserved);
  }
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

std::vector<Cause> Judge(const Evidence& evidence) {
  const uint64_t total = evidence.total.value_or(UINT64_MAX);
  if (evidence.request > std::min(total, LimitOn(evidence).value_or(UINT64_MAX))) {
    std::vector<Cause> causes = {{CauseKind::kOversizedRequest, evidence.request}};
    if (LimitBinds(evidence)) causes.push_back({CauseKind::kLimit, evidence.figures.limit});
    return causes;
  }
  if (LimitBinds(evidence)) return JudgeUnderLimit(evidence);

  const bool had_room = evidence.free
                            ? Excess(*evidence.free, evidence.needed) >
                                  Share(evidence.total.value_or(*evidence.free), kDriverSlackShare)
                            : evidence.needed <= Excess(total, evidence.figures.driver);
  if (had_room) return {{CauseKind::kUndetermined}};
  return JudgeFullDevice(evidence);
}

}  // namespace vramtrace
