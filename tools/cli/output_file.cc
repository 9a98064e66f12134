#include "tools/cli/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <system_error>
#include <utility>

#include "tools/base/descriptor.h"
#include "tools/cli/commands.h"
#include "tools/cli/console.h"

namespace vramtrace {
namespace {

namespace fs = std::filesystem;

void Check(bool succeeded) {
  if (!succeeded) throw std::system_error(errno, std::generic_category());
}

Descriptor OpenToWrite(const fs::path& path, int flags = 0, mode_t mode = 0) {
  return Descriptor(
      Checked(open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY | flags, mode), path));
}

// Removes a file when it goes, or when a signal ends the process first.
class Removal {
 public:
  explicit Removal(const fs::path& path) {
    path_ = path.c_str();
    for (const int signal : {SIGHUP, SIGINT, SIGTERM, SIGXFSZ}) {
      if (std::signal(signal, RemoveAndDie) == SIG_IGN) (void)std::signal(signal, SIG_IGN);
    }
  }
  Removal(const Removal&) = delete;
  Removal& operator=(const Removal&) = delete;
  ~Removal() { Remove(); }

 private:
  static void Remove() {
    if (const char* path = path_.exchange(nullptr)) unlink(path);
  }
  static void RemoveAndDie(int signal) {
    Remove();
    (void)std::signal(signal, SIG_DFL);
    (void)raise(signal);
  }

  static inline std::atomic<const char*> path_ = nullptr;
};

ByteSink SinkFor(int descriptor) {
  struct stat status{};
  const bool may_reach_screen = fstat(descriptor, &status) != 0 || S_ISFIFO(status.st_mode) ||
                                S_ISSOCK(status.st_mode) || isatty(descriptor) != 0;
  return [=](std::string_view bytes) {
    if (may_reach_screen) StopShowingStatus();
    errno = WriteAll(descriptor, bytes);
    Check(errno == 0);
  };
}

bool MayReplace(const fs::path& path, std::string_view opening) {
  const fs::file_status status = fs::symlink_status(path);
  if (!fs::is_regular_file(status)) return !fs::exists(status);
  std::string head(opening.size(), '\0');
  std::ifstream(path).read(head.data(), std::ssize(head));
  return head == opening || fs::is_empty(path);
}

int Replace(const std::string& path, std::string_view opening,
            const std::function<int(const ByteSink&)>& produce, Readers readers) {
  const auto refuse = [&path] {
    return UsageError(path + " exists, and this command did not write it; choose another name");
  };
  const fs::path target = fs::weakly_canonical(fs::absolute(path));
  if (!MayReplace(target, opening)) return refuse();
  Check(!fs::exists(target) || access(target.c_str(), W_OK) == 0);

  const fs::path draft =
      target.parent_path() / (".vramtrace-" + std::to_string(getpid()) + ".part");
  Descriptor file = OpenToWrite(draft, O_CREAT | O_EXCL, readers == Readers::kOwner ? 0600 : 0666);
  const Removal removal(draft);
  if (const int status = produce(SinkFor(file.get())); status != 0) return status;
  Check(close(file.Release()) == 0);  // A network file system may report a full disk only now.
  if (!MayReplace(target, opening)) return refuse();  // It may have appeared meanwhile.
  fs::rename(draft, target);
  return 0;
}

}  // namespace

int WriteOutput(const std::string& path, std::string_view opening,
                const std::function<int(const ByteSink&)>& produce, Readers readers) try {
  if (path == "-") return produce(SinkFor(STDOUT_FILENO));
  if (path.empty()) return UsageError("-o takes the name of a file");
  if (fs::is_directory(path)) return UsageError(path + " is a folder; -o takes the name of a file");
  if (!fs::is_fifo(path) && !fs::is_character_file(path))
    return Replace(path, opening, produce, readers);
  const Descriptor stream = OpenToWrite(path);
  return produce(SinkFor(stream.get()));
} catch (const std::system_error& error) {
  return UsageError("cannot write " + (path == "-" ? "the output" : path) + ": " +
                    error.code().message());
}

}  // namespace vramtrace
