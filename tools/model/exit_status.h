#ifndef VRAMTRACE_TOOLS_MODEL_EXIT_STATUS_H_
#define VRAMTRACE_TOOLS_MODEL_EXIT_STATUS_H_

#include <cstdint>
#include <optional>

#include "tools/model/diagnosis.h"

// How and when a process came to grief.
namespace vramtrace {

// The worst first.
enum class Severity : uint8_t {
  kOutOfMemory,  // A fatal failure on the GPU, or a kill for the host's memory.
  kMaybeFatalFailure,
  kSurvivedFailure,
  kCrash,  // Any other bad end, but for a signal that asks a process to stop.
  kNone,
};

Severity SeverityOf(const Diagnosis& process);
// In Unix time, as its own host tells it. Zero without trouble.
int64_t TimeOfFailure(const Diagnosis& process);

bool AsksToStop(int signal);
// With a status other than 0, or by any signal.
bool EndedBadly(const Diagnosis& process);
// That of its ending if the trace has it, else of its last event.
int64_t TimeOfEnd(const Diagnosis& process);

// Null unless the OOM killer ended the process, or took a child without which it then failed.
const proto::HostOom* HostOomOf(const Diagnosis& process);

// If so, makes that the first cause, with the first fix.
void BlameOomKiller(Diagnosis& process);

// The process that explains a job has the worst trouble, and of those the earliest. Without any, it
// has a leak, else a trace that leaves the question open, else the highest peak.
bool IsMoreSevere(const Diagnosis& first, const Diagnosis& second);

// For processes that are examined in any order. Their places among the inputs settle ties.
inline bool Displaces(const Diagnosis& process, size_t place, const Diagnosis& lead,
                      size_t leads_place) {
  return place <= leads_place ? !IsMoreSevere(lead, process) : IsMoreSevere(process, lead);
}

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_MODEL_EXIT_STATUS_H_
