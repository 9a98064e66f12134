#ifndef VRAMTRACE_TOOLS_RUN_SUPERVISOR_H_
#define VRAMTRACE_TOOLS_RUN_SUPERVISOR_H_

#include <sys/types.h>

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "absl/time/time.h"
#include "tools/run/control_socket.h"
#include "tools/run/oom_kill_monitor.h"
#include "trace_format/trace.pb.h"

namespace vramtrace {

// Follows a job's traced processes on this host, from a thread. It closes each one's trace with how
// the process ended.
class Supervisor {
 public:
  // Called with a trace that may show something new: a failure that has had time to settle, or a
  // death. It is not called for a job that ends in that time, and gets at most 5% of a core. It
  // returns false if the job seems to be ending, and is then called once more, later.
  using Alert = std::function<bool(const std::string& trace, bool has_waited)>;

  // What the job's processes told us.
  struct Heard {
    std::vector<std::string> traces;      // Every one that was begun.
    std::set<int> errors;                 // The errnos with which any could not record.
    std::set<std::string> inner_folders;  // Where a `run` inside the job has put traces.
  };

  // Sets the variable by which the job's processes find it, so it comes before the job. The job's
  // traces have paths that start with `path_prefix`.
  Supervisor(Alert alert, std::string path_prefix);
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  ~Supervisor() { Stop(); }

  // Starts the thread, which has the caller's signal mask. That should block all.
  void Start();

  // Takes how our own child ended.
  Heard Finish(pid_t child, int wait_status);

 private:
  struct Process {
    std::vector<std::string> traces;  // Several if it replaced itself.
    std::optional<pid_t> killed_child;
    std::optional<absl::Time> missed_at;  // When it was first seen to be gone.
  };

  void Follow(const std::stop_token& stop);
  void Stop();
  void Take(const ReceivedMessage& message);
  void OpenForSender(const ReceivedMessage& message) const;
  void TellOuterRun(const std::string& trace) const;
  void TakeStatus(pid_t parent, pid_t pid, int wait_status);
  void FindVanished(absl::Duration grace);
  void Close(pid_t pid, proto::Ending ending);
  void NoteKill(pid_t victim, proto::Ending& ending) const;
  void AlertIfDue();

  Alert alert_;
  std::string path_prefix_;
  std::string outer_run_;  // As kControlVariable had it.
  ControlSocket socket_;
  OomKillMonitor oom_kills_;
  std::map<pid_t, Process> living_;
  Heard heard_;
  std::multimap<absl::Time, std::string> alerts_;  // By when each is due.
  std::map<std::string, absl::Time> put_off_;      // Until when.
  absl::Time quiet_until_;
  std::jthread thread_;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_RUN_SUPERVISOR_H_
