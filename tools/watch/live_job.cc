#include "tools/watch/live_job.h"

#include <algorithm>
#include <climits>
#include <ctime>
#include <tuple>

namespace vramtrace {
namespace {

using namespace std::chrono_literals;

constexpr auto kDetailsTime = 20ms;       // In each refresh.
constexpr double kDiagnosesShare = 0.02;  // Of the time that passes.
constexpr auto kLongestRound = 1s;        // Nothing of a round shows until it ends.
constexpr auto kWorthWaitingFor = 100ms;

std::chrono::nanoseconds ThreadTime() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

void LiveJob::Refresh(const std::vector<std::string>& paths) {
  std::map<std::string, Member> before = std::exchange(members_, {});
  for (const std::string& path : paths) {
    members_.insert(before.extract(path));
    members_.try_emplace(path, path, name_frames_).first->second.process.Refresh();
  }
  UpdateDetails(Clock::now() + kDetailsTime);

  const Clock::time_point now = Clock::now();
  allowance_ = std::min<Seconds>(
      kMostSavedUp, allowance_ + (now - std::exchange(credited_, now)) * kDiagnosesShare);
  if (!round_.valid()) {
    round_ =
        std::async(std::launch::async, &LiveJob::RunRound, this, DueDiagnoses(false), allowance_);
    round_.wait_for(kWorthWaitingFor);
  }
  if (round_.wait_for(0s) == std::future_status::ready) Accept(round_.get());
}

void LiveJob::Settle() {
  UpdateDetails(Clock::time_point::max());
  if (round_.valid()) Accept(round_.get());
  for (std::vector<Due> due = DueDiagnoses(true); !due.empty(); due = DueDiagnoses(true)) {
    Accept(RunRound(std::move(due), {}));
  }
}

void LiveJob::UpdateDetails(Clock::time_point deadline) {
  std::vector<Member*> stale;
  for (auto& [path, member] : members_) {
    if (member.process.has_stale_details()) stale.push_back(&member);
  }
  std::ranges::stable_sort(stale, {}, &Member::details_turn);
  for (Member* member : stale) {
    // One that has had no turn has nothing to show meanwhile.
    if (member != stale.front() && member->details_turn != 0 && Clock::now() > deadline) return;
    member->process.UpdateDetails();
    member->details_turn = ++turn_;
  }
}

// First those that were refused memory, then those that have grown, then the longest unseen. An
// ended process needs only one more, so that is not rationed.
std::vector<LiveJob::Due> LiveJob::DueDiagnoses(bool is_settling) {
  std::vector<Due> due;
  for (const auto& [path, member] : members_) {
    const LiveStatus& status = member.process.status();
    const Progress& last = member.diagnosed;
    if (!status.problem.empty() ||
        (status.latest.event == last.event && status.is_running == last.was_running))
      continue;
    due.push_back({path,
                   {0, status.latest.event, member.process.failures(), member.process.most_live(),
                    status.is_running},
                   status.is_running && !is_settling});
  }
  std::ranges::sort(due, {}, [this](const Due& each) {
    const Progress& last = members_.at(each.path).diagnosed;
    return std::tuple(each.progress.failures == last.failures, !each.progress.was_running,
                      each.progress.most_live == last.most_live, last.turn, each.path);
  });
  return due;
}

LiveJob::Round LiveJob::RunRound(std::vector<Due> due, Seconds allowance) const {
  Round round;
  const Clock::time_point deadline = Clock::now() + kLongestRound;
  for (Due& each : due) {
    if (each.is_rationed && round.cost >= allowance) continue;
    const auto start = ThreadTime();
    each.result = diagnose_(each.path);
    if (each.is_rationed) round.cost += ThreadTime() - start;
    round.done.push_back(std::move(each));
    if (Clock::now() > deadline) break;
  }
  return round;
}

void LiveJob::Accept(Round round) {
  allowance_ -= round.cost;
  for (Due& each : round.done) {
    const auto member = members_.find(each.path);
    if (member == members_.end()) continue;
    member->second.diagnosed = each.progress;
    member->second.diagnosed.turn = ++turn_;
    if (each.result) member->second.process.SetDiagnosis(*std::move(each.result));
  }
}

std::vector<const LiveStatus*> LiveJob::Statuses() {
  std::vector<LiveStatus*> all;
  all.reserve(members_.size());
  for (auto& [path, member] : members_) all.push_back(&member.process.status());
  ShareSamples(all);
  std::ranges::stable_sort(all, {},
                           [](const LiveStatus* status) { return status->rank.value_or(INT_MAX); });
  return {all.begin(), all.end()};
}

}  // namespace vramtrace
