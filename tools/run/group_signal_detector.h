#ifndef VRAMTRACE_TOOLS_RUN_GROUP_SIGNAL_DETECTOR_H_
#define VRAMTRACE_TOOLS_RUN_GROUP_SIGNAL_DETECTOR_H_

#include <sys/types.h>

#include <span>

namespace vramtrace {

// A signal does not say whether it was sent to one process, or to its whole group or cgroup as a
// terminal and Slurm do. So an idle child waits beside the job: what it gets, the job got too.
// If we are killed, it kills the job.
class GroupSignalDetector {
 public:
  // All signals must be blocked. `arguments` is the end of main's argv.
  GroupSignalDetector(std::span<char*> arguments, pid_t job);
  GroupSignalDetector(const GroupSignalDetector&) = delete;
  GroupSignalDetector& operator=(const GroupSignalDetector&) = delete;
  ~GroupSignalDetector();

  // Waits a moment, since a sender may go through the processes one by one.
  bool AlsoGot(int signal) const;

 private:
  pid_t pid_ = -1;
  int socket_ = -1;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_RUN_GROUP_SIGNAL_DETECTOR_H_
