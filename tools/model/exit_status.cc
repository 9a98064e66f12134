#include "tools/model/exit_status.h"

#include <csignal>
#include <tuple>

namespace vramtrace {
namespace {

// Times come from a file, and may be anything.
int64_t UnixTimeOf(const Analysis& process, int64_t time_us) {
  return static_cast<int64_t>(static_cast<uint64_t>(process.process.start_unix_us()) + time_us);
}

}  // namespace

bool AsksToStop(int signal) { return signal == SIGTERM || signal == SIGINT || signal == SIGHUP; }

bool EndedBadly(const Analysis& process) {
  return process.ending && (process.ending->has_signal() || process.ending->exit_code() != 0);
}

const proto::HostOom* HostOomOf(const Analysis& process) {
  if (!process.ending || !process.ending->has_host_oom()) return nullptr;
  const proto::HostOom& kill = process.ending->host_oom();
  const bool has_own_failure = process.failure && process.failure->outcome == Outcome::kFatal;
  const bool ended_it =
      kill.victim() == process.process.pid() || (EndedBadly(process) && !has_own_failure);
  return ended_it ? &kill : nullptr;
}

Severity SeverityOf(const Analysis& process) {
  if (HostOomOf(process) != nullptr) return Severity::kOutOfMemory;
  if (const auto& failure = process.failure) {
    return failure->outcome == Outcome::kFatal     ? Severity::kOutOfMemory
           : failure->outcome == Outcome::kUnknown ? Severity::kMaybeFatalFailure
                                                   : Severity::kSurvivedFailure;
  }
  const bool crashed =
      process.ending && EndedBadly(process) && !AsksToStop(process.ending->signal());
  return crashed ? Severity::kCrash : Severity::kNone;
}

int64_t TimeOfEnd(const Analysis& process) {
  if (process.ending && process.ending->unix_us() != 0) return process.ending->unix_us();
  return UnixTimeOf(process, process.last_event.time_us);
}

int64_t TimeOfFailure(const Analysis& process) {
  if (SeverityOf(process) == Severity::kNone) return 0;
  if (!process.failure || HostOomOf(process) != nullptr) return TimeOfEnd(process);
  return UnixTimeOf(process, process.failure->at.value_or(EventTime()).time_us);
}

bool IsMoreSevere(const Diagnosis& first, const Diagnosis& second) {
  const auto order = [](const Diagnosis& process) {
    return std::tuple(
        SeverityOf(process), TimeOfFailure(process), !process.trends.leak,
        process.causes.front().kind != CauseKind::kUndetermined,
        process.main_device ? ~process.main_device->peaks.reserved.bytes : UINT64_MAX);
  };
  return order(first) < order(second);
}

}  // namespace vramtrace
