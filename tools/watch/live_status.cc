#include "tools/watch/live_status.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "tools/model/exit_status.h"

namespace vramtrace {

void ShareSamples(std::span<LiveStatus* const> job) {
  std::map<std::string, std::vector<std::pair<const LiveStatus*, LiveGpu*>>> cards;
  for (LiveStatus* status : job) {
    for (LiveGpu& gpu : status->gpus) {
      if (status->is_running && !gpu.uuid.empty() && gpu.sampled_unix_us) {
        cards[status->process.host() + gpu.uuid].emplace_back(status, &gpu);
      }
    }
  }
  for (const auto& [card, users] : cards) {
    const LiveGpu* newest = std::ranges::max(users, {}, [](const auto& user) {
                              return user.second->sampled_unix_us;
                            }).second;
    for (const auto& [status, gpu] : users) {
      if (gpu == newest) continue;
      FailureState& ledger = gpu->ledger;
      const uint64_t not_own = ledger.free.value_or(0) + ledger.usage.others;
      const uint64_t free = std::min(not_own, newest->ledger.free.value_or(0));
      ledger.free = free;
      ledger.usage.others = not_own - free;
      ledger.usage.listed.clear();
      gpu->sample_age_us = status->unix_us() - newest->sampled_unix_us.value_or(0);
    }
  }
}

std::optional<int64_t> TimeToOutOfMemory(const LiveStatus& status) {
  const std::optional<Diagnosis>& diagnosis = status.diagnosis;
  if (!status.is_running || !diagnosis || !diagnosis->trends.leak ||
      !diagnosis->trends.leak->runs_out_at_step)
    return std::nullopt;
  // A leak is judged over several steps, and the later ones give the pace.
  const Step& middle = diagnosis->trends.steps[diagnosis->trends.steps.size() / 2];
  const Step& last = diagnosis->trends.steps.back();
  const double step_us = static_cast<double>(last.start.time_us - middle.start.time_us) /
                         static_cast<double>(last.number - middle.number);
  const auto steps_left =
      static_cast<double>(SaturatingSub(*diagnosis->trends.leak->runs_out_at_step, last.number));
  const int64_t since = status.latest.time_us - last.start.time_us;
  return std::max<int64_t>(0, static_cast<int64_t>(steps_left * step_us) - since);
}

bool NeedsMoreAttention(const LiveStatus& first, const LiveStatus& second) {
  const auto rank = [](const LiveStatus& status) {
    const std::optional<Diagnosis>& diagnosis = status.diagnosis;
    uint64_t most = 0;
    for (const LiveGpu& gpu : status.gpus) most = std::max(most, gpu.ledger.device.driver);
    return std::tuple(status.gpus.empty(), !(diagnosis && diagnosis->failure),
                      TimeToOutOfMemory(status).value_or(INT64_MAX),
                      !(diagnosis && diagnosis->trends.leak), !status.is_running, ~most);
  };
  if (first.diagnosis && first.diagnosis->failure && second.diagnosis &&
      second.diagnosis->failure) {
    return IsMoreSevere(*first.diagnosis, *second.diagnosis);
  }
  return rank(first) < rank(second);
}

}  // namespace vramtrace
