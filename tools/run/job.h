#ifndef VRAMTRACE_TOOLS_RUN_JOB_H_
#define VRAMTRACE_TOOLS_RUN_JOB_H_

#include <sys/types.h>

#include <functional>
#include <span>

namespace vramtrace {

struct JobResult {
  pid_t pid = 0;
  int wait_status = 0;
  int start_error = 0;  // The errno, if the command could not be started.
};

// These are called with every signal blocked, and must not wait for long.
struct JobHooks {
  std::function<void()> on_start;
  // At the first signal by which schedulers say that they will kill the job.
  std::function<void()> on_warning;
};

// Runs a command to its end as if we were not there: it has our descriptors, process group,
// terminal and signal state, and a signal sent to us reaches it exactly once, SIGKILL too.
// `command` must be the end of main's argv.
JobResult RunJob(std::span<char*> command, const JobHooks& hooks);

// Dies of the job's signal if it did, and otherwise returns its exit status.
int EndAsJobDid(const JobResult& job);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_RUN_JOB_H_
