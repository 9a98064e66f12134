#include "tools/run/supervisor.h"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include "absl/time/clock.h"
#include "tools/model/exit_status.h"
#include "trace_format/read/finalize.h"
#include "trace_format/write/file.h"

namespace vramtrace {
namespace {

constexpr absl::Duration kTick = absl::Milliseconds(250);
// Time for a failure to be absorbed, or for a job that it ends to be explained in full.
constexpr absl::Duration kSettling = absl::Seconds(2);
// Time for a process to unwind, and for a launcher to stop its other ranks.
constexpr absl::Duration kEnding = absl::Seconds(30);
// A parent may be slow to ask how its child died. Of a child that nobody asked about, we know when.
constexpr absl::Duration kKillToStatus = absl::Minutes(1);
constexpr absl::Duration kKillToVanishing = absl::Seconds(5);
constexpr int kRestPerAlert = 20;

bool IsUnfinished(const std::string& path) {
  const auto trace = TraceReader::Open(path);
  return trace.ok() && (*trace)->coverage() == Coverage::kUnfinished;
}

}  // namespace

Supervisor::Supervisor(Alert alert, std::string path_prefix)
    : alert_(std::move(alert)), path_prefix_(std::move(path_prefix)) {
  if (const char* outer = std::getenv(kControlVariable)) outer_run_ = outer;
  setenv(kControlVariable, socket_.variable().c_str(), 1);
}

void Supervisor::Start() try {
  thread_ = std::jthread([this](const std::stop_token& stop) { Follow(stop); });
} catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): messages wait for Finish.
}

void Supervisor::Follow(const std::stop_token& stop) try {
  for (absl::Time next_tick = absl::Now() + kTick; !stop.stop_requested();) {
    if (const std::optional<ReceivedMessage> message = socket_.Take(kTick)) {
      Take(*message);
      if (absl::Now() < next_tick) continue;
    }
    next_tick = absl::Now() + kTick;
    oom_kills_.Look(absl::Now());
    FindVanished(2 * kTick);
    if (!stop.stop_requested()) AlertIfDue();
  }
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the job must run on.
}

void Supervisor::Stop() {
  thread_.request_stop();
  socket_.Close();
  if (thread_.joinable()) thread_.join();
}

Supervisor::Heard Supervisor::Finish(pid_t child, int wait_status) {
  Stop();
  while (const std::optional<ReceivedMessage> message = socket_.Take(absl::ZeroDuration()))
    Take(*message);
  TakeStatus(getpid(), child, wait_status);
  oom_kills_.Look(absl::Now());
  FindVanished(absl::ZeroDuration());
  return std::move(heard_);
}

void Supervisor::Take(const ReceivedMessage& message) {
  switch (message.type) {
    case ControlMessage::Type::kStarted:
      heard_.traces.push_back(message.trace);
      if (message.sender != 0) living_[message.sender].traces.push_back(message.trace);
      return TellOuterRun(message.trace);
    case ControlMessage::Type::kFailed:
      alerts_.emplace(absl::Now() + kSettling, message.trace);
      return;
    case ControlMessage::Type::kReaped:
      if (message.sender != 0) TakeStatus(message.sender, message.child, message.status);
      return;
    case ControlMessage::Type::kCannotRecord:
      heard_.errors.insert(message.status);
      return;
    case ControlMessage::Type::kStartedUnderInnerRun:
      heard_.inner_folders.insert(std::filesystem::path(message.trace).parent_path());
      return TellOuterRun(message.trace);
    case ControlMessage::Type::kCreateTrace:
    case ControlMessage::Type::kReopenTrace:
      return OpenForSender(message);
  }
}

// The sender has fewer privileges than we do, so it gets nothing but this job's traces and spools.
void Supervisor::OpenForSender(const ReceivedMessage& message) const {
  const std::string& path = message.trace;
  const std::string trace = TracePathOf(path);
  if (!trace.starts_with(path_prefix_) || !trace.ends_with(kTraceExtension) ||
      trace.find('/', path_prefix_.size()) != std::string::npos) {
    return;
  }
  int descriptor = message.type == ControlMessage::Type::kCreateTrace
                       ? File::OpenPath(path, File::Mode::kCreate)
                       : -1;
  // The sender may have given up on an earlier request, for which the file was made.
  if (descriptor < 0) descriptor = File::OpenPath(path, File::Mode::kExisting);
  const Descriptor file(descriptor);
  struct stat status{};
  if (fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 1) {
    SendDescriptor(message.connection.get(), file.get());
  }
}

void Supervisor::TellOuterRun(const std::string& trace) const {
  const Descriptor connection(
      SendControlMessage(outer_run_, {.type = ControlMessage::Type::kStartedUnderInnerRun}, trace));
}

void Supervisor::TakeStatus(pid_t parent, pid_t pid, int wait_status) {
  proto::Ending ending;
  ending.set_unix_us(absl::ToUnixMicros(absl::Now()));
  if (WIFEXITED(wait_status)) ending.set_exit_code(WEXITSTATUS(wait_status));
  if (WIFSIGNALED(wait_status)) ending.set_signal(WTERMSIG(wait_status));
  if (ending.signal() == SIGKILL) {
    oom_kills_.Look(absl::Now());
    if (oom_kills_.Claim(absl::Now() - kKillToStatus)) {
      NoteKill(pid, ending);
      if (living_.contains(parent)) living_[parent].killed_child = pid;
    }
  }
  Close(pid, std::move(ending));
}

void Supervisor::FindVanished(absl::Duration grace) {
  const absl::Time now = absl::Now();
  for (auto next = living_.begin(); next != living_.end();) {
    auto& [pid, process] = *next++;
    if (kill(pid, 0) == 0 || errno != ESRCH) continue;
    const absl::Time missed_at = process.missed_at.value_or(now);
    process.missed_at = missed_at;
    if (now - missed_at < grace) continue;  // Its parent's message may be on the way.
    proto::Ending ending;
    ending.set_unix_us(absl::ToUnixMicros(missed_at));
    if (IsUnfinished(process.traces.back()) && oom_kills_.Claim(missed_at - kKillToVanishing)) {
      NoteKill(pid, ending);
    }
    Close(pid, std::move(ending));
  }
}

void Supervisor::NoteKill(pid_t victim, proto::Ending& ending) const {
  ending.mutable_host_oom()->set_victim(victim);
  ending.mutable_host_oom()->set_limit_bytes(oom_kills_.Limit().value_or(0));
}

void Supervisor::Close(pid_t pid, proto::Ending ending) {
  const auto entry = living_.extract(pid);
  if (!entry) return;
  const Process& process = entry.mapped();
  for (const std::string& path : process.traces) {
    const auto trace = TraceReader::Open(path);
    if (!trace.ok() || !(*trace)->WriterIsGone()) continue;
    const std::optional<proto::Ending>& own = (*trace)->catalog().ending();
    // A process that gave up its privileges could not remove its spool.
    if (own && (*trace)->tail().empty()) unlink(SpoolPathBeside(path).c_str());
    if (own && !process.killed_child) continue;
    if (own) ending = *own;
    if (process.killed_child && !ending.has_host_oom()) NoteKill(*process.killed_child, ending);
    // An unfinished trace reads as well, and its answer says that it is one.
    FinalizeTrace(**trace, ending).IgnoreError();
  }
  const int signal = ending.signal();
  if (ending.has_host_oom() || (signal != 0 && !AsksToStop(signal))) {
    alerts_.emplace(absl::Now() + kSettling, process.traces.back());
  }
}

void Supervisor::AlertIfDue() {
  const absl::Time start = absl::Now();
  if (alerts_.empty() || alerts_.begin()->first > start || quiet_until_ > start) return;
  const std::string trace = alerts_.begin()->second;
  std::erase_if(alerts_,
                [&](const auto& each) { return each.first <= start && each.second == trace; });
  const auto put_off = put_off_.find(trace);
  const bool has_waited = put_off != put_off_.end() && put_off->second <= start;
  if (alert_(trace, has_waited)) {
    put_off_.erase(trace);
  } else if (put_off_.try_emplace(trace, start + kEnding).second) {
    alerts_.emplace(start + kEnding, trace);
  }
  quiet_until_ = start + kRestPerAlert * (absl::Now() - start);
}

}  // namespace vramtrace
