#ifndef VRAMTRACE_TOOLS_WATCH_LIVE_JOB_H_
#define VRAMTRACE_TOOLS_WATCH_LIVE_JOB_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <future>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tools/watch/live_process.h"

namespace vramtrace {

// Follows a job's processes, in a small share of one core however many and long their traces are.
//
// Ledgers are always current. Details take turns. Leaks and verdicts come from full diagnoses,
// which run on another thread, as often as their share of the time allows.
class LiveJob {
 public:
  // Nothing if the trace cannot be read. It is called on another thread.
  using DiagnoseTrace = std::function<std::optional<Diagnosis>(const std::string& path)>;

  LiveJob(DiagnoseTrace diagnose, LiveProcess::NameFrames name_frames)
      : diagnose_(std::move(diagnose)), name_frames_(std::move(name_frames)) {}

  // `paths` are the traces that exist now.
  void Refresh(const std::vector<std::string>& paths);
  // Brings every detail and diagnosis up to date, however long that takes.
  void Settle();

  // By rank, then by path. They are valid until the next Refresh.
  std::vector<const LiveStatus*> Statuses();

 private:
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;

  static constexpr Seconds kMostSavedUp{1};

  // How a process stood when its last diagnosis began.
  struct Progress {
    uint64_t turn = 0;
    uint64_t event = 0;
    uint64_t failures = 0;
    uint64_t most_live = 0;
    bool was_running = true;
  };
  struct Member {
    Member(const std::string& path, const LiveProcess::NameFrames& name_frames)
        : process(path, name_frames) {}

    LiveProcess process;
    uint64_t details_turn = 0;
    Progress diagnosed;
  };
  struct Due {
    std::string path;
    Progress progress;
    bool is_rationed;
    std::optional<Diagnosis> result = std::nullopt;
  };
  struct Round {
    std::vector<Due> done;
    Seconds cost{};
  };

  void UpdateDetails(Clock::time_point deadline);
  std::vector<Due> DueDiagnoses(bool is_settling);
  Round RunRound(std::vector<Due> due, Seconds allowance) const;
  void Accept(Round round);

  DiagnoseTrace diagnose_;
  LiveProcess::NameFrames name_frames_;
  std::map<std::string, Member> members_;
  uint64_t turn_ = 0;
  Clock::time_point credited_ = Clock::now();
  Seconds allowance_ = kMostSavedUp;  // For diagnoses. It may be overdrawn.
  std::future<Round> round_;          // Last, since its thread uses `diagnose_`.
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_WATCH_LIVE_JOB_H_
