#ifndef VRAMTRACE_TOOLS_MODEL_EXIT_STATUS_H_
#define VRAMTRACE_TOOLS_MODEL_EXIT_STATUS_H_

#include <cstdint>

#include "tools/model/diagnosis.h"

// How and when a process failed, and which of a job's processes explains it.
namespace vramtrace {

// The most severe comes first.
enum class Severity : uint8_t {
  kOutOfMemory,  // A fatal failure on the GPU, or a kill for the host's memory.
  kMaybeFatalFailure,
  kSurvivedFailure,
  kCrash,  // Any other bad end, but for a signal that asks a process to stop.
  kNone,
};

Severity SeverityOf(const Analysis& process);
// In Unix time, by the process's own host. Zero if it did not fail.
int64_t TimeOfFailure(const Analysis& process);

bool AsksToStop(int signal);
// Whether the process ended with a status other than 0, or by any signal.
bool EndedBadly(const Analysis& process);
// The time of the process's ending if the trace has it, else of its last event.
int64_t TimeOfEnd(const Analysis& process);

// Null unless the OOM killer ended the process, or took a child without which it then failed.
const proto::HostOom* HostOomOf(const Analysis& process);

// The process that explains a job has the highest severity, and of those the earliest. Without any,
// it has a leak, else a trace that leaves the question open, else the highest peak.
bool IsMoreSevere(const Diagnosis& first, const Diagnosis& second);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_MODEL_EXIT_STATUS_H_
