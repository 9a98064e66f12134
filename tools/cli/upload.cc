#include "tools/cli/upload.h"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tools/base/scratch_folder.h"
#include "tools/cli/console.h"
#include "tools/cli/inputs.h"
#include "tools/collect/rclone.h"
#include "tools/collect/staging.h"
#include "tools/render/format.h"

namespace vramtrace {
namespace {

constexpr Timeout kCheckTimeout{20};
// Long enough for rclone to take the checksums of large traces, during which it sends nothing.
constexpr Timeout kUploadTimeout{90};

// A scheduler signals every process of the job, and may do so again while rclone is at work.
void DespiteSignals(const std::function<void()>& call_rclone) {
  constexpr int kAttempts = 3;
  for (int attempt = 1;; ++attempt) {
    try {
      return call_rclone();
    } catch (const ChildFailure& failure) {
      if (!failure.was_signalled || attempt == kAttempts) throw;
    }
  }
}

void WaitFor(pid_t worker) {
  if (worker > 0) TEMP_FAILURE_RETRY(waitpid(worker, nullptr, 0));
}

}  // namespace

Uploader::Uploader(std::optional<std::string> remote, std::filesystem::path folder,
                   std::string prefix)
    : remote_(std::move(remote)), folder_(std::move(folder)), prefix_(std::move(prefix)) {
  if (remote_ && remote_->empty()) {
    Warn("--upload is empty, so nothing will be uploaded");
    remote_.reset();
  }
  if (!remote_) return;
  for (char** variable = environ; *variable != nullptr; ++variable)
    environment_.emplace_back(*variable);
  check_ = Detach([&to = *remote_] {
    try {
      DespiteSignals([&to] { rclone::MakeFolder(to, kCheckTimeout); });
    } catch (const std::exception& error) {
      Warn(absl::StrCat("--upload ", to, " does not work now: ", error.what()));
      Warn("the job runs on, and the upload will be tried when it ends");
    }
  });
}

void Uploader::StartInBackground() {
  const bool is_under_way = upload_ > 0 && waitpid(upload_, nullptr, WNOHANG) == 0;
  if (remote_ && !is_under_way) upload_ = StartUpload(*remote_);
}

void Uploader::Finish() {
  if (!remote_) return;
  // An earlier upload must not land on top of this one, and may be all that there is time for.
  WaitFor(std::exchange(upload_, 0));
  WaitFor(StartUpload(*remote_));
  WaitFor(std::exchange(check_, 0));
}

pid_t Uploader::StartUpload(const std::string& remote) const {
  return Detach([&] {
    try {
      if (!std::filesystem::exists(folder_)) return;
      const std::vector<std::string> traces = ListTraces(folder_, prefix_);
      if (traces.empty()) return;
      const ScratchFolder staging;
      Stage(traces, staging.path());
      DespiteSignals([&] { rclone::CopyFolder(staging.path(), remote, kUploadTimeout); });
      Warn(absl::StrCat("uploaded ", Counted(traces.size(), "trace"), " to ", remote));
    } catch (const std::exception& error) {
      Warn(absl::StrCat("the upload to ", remote, " failed: ", error.what()));
      Warn("the traces are kept in " + folder_.string());
    }
  });
}

pid_t Uploader::Detach(const std::function<void()>& work) const {
  sigset_t all;
  sigset_t original;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, &original);
  const pid_t worker = fork();
  if (worker != 0) {
    if (worker < 0) Warn(absl::StrCat("cannot start the uploader: ", std::strerror(errno)));
    sigprocmask(SIG_SETMASK, &original, nullptr);
    return worker;
  }
  setsid();
  (void)std::signal(SIGCHLD, SIG_DFL);
  umask(S_IRWXG | S_IRWXO);  // The remote may be a folder.
  KeepOnlyStandardError();
  closefrom(STDERR_FILENO + 1);
  std::vector<std::string> variables = environment_;
  clearenv();
  for (std::string& variable : variables) putenv(variable.data());
  work();
  _exit(0);
}

}  // namespace vramtrace
