#ifndef VRAMTRACE_TOOLS_COLLECT_ADDRESS_H_
#define VRAMTRACE_TOOLS_COLLECT_ADDRESS_H_

#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include "tools/collect/child.h"

namespace vramtrace {

// Where to collect from.
struct Address {
  enum class Kind : uint8_t { kHost, kSlurmJob, kRclone };

  Kind kind;
  std::string place;  // The host or the job. rclone has it in the path.
  std::string path;
};

// Takes HOST:PATH, slurm:JOB:PATH or rclone:REMOTE:PATH. An IPv6 address goes in brackets.
std::optional<Address> ParseAddress(const std::string& text);

// Every node that a job has run on, before a requeue too. Throws if Slurm names none.
std::set<std::string> NodesOfSlurmJob(const std::string& job, Timeout timeout);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_COLLECT_ADDRESS_H_
