#include "tools/collect/ssh.h"

#include <algorithm>
#include <exception>
#include <filesystem>
#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "tools/base/shell_quote.h"
#include "trace_format/bytes.h"
#include "trace_format/layout.h"

namespace vramtrace {
namespace {

// The shell holds the trace open here, so a rename cannot swap it between two reads.
constexpr const char* kHeldTrace = "/proc/self/fd/3";

// The shell starts in the home folder. The dot keeps a leading dash from being an option.
std::string FromHome(const std::string& path) {
  if (path.starts_with('/')) return path;
  return path == "~" || path.starts_with("~/") ? absl::StrCat(".", path.substr(1)) : "./" + path;
}

std::string RandomMark() {
  std::random_device random;
  return absl::StrCat("end-", random(), "-", random(), "-", random(), "-", random(), ".");
}

class SshTrace : public RemoteTrace {
 public:
  SshTrace(SshSession& session, const std::filesystem::path& path, std::string identity)
      : session_(session),
        spool_beside_(ShellQuote(SpoolPathBeside(path.string()))),
        // As SpoolPathOnNode has it, for the user over there.
        spool_on_node_("/dev/shm/$(id -u)-" + ShellQuote(path.filename().string() + ".tail")),
        identity_(std::move(identity)) {}

  void Stream(Part part, uint64_t offset, uint64_t size, const Sink& sink) override {
    const std::string copy =
        absl::StrCat("dd status=none iflag=fullblock,skip_bytes,count_bytes bs=1M skip=", offset,
                     " count=", size);
    // The writer may remove its spool at any moment.
    session_.Run(
        part == Part::kTrace
            ? absl::StrCat(copy, " <", kHeldTrace)
            : absl::StrCat("s=", spool_beside_, R"(; [ -f "$s" ] || { s=)", spool_on_node_,
                           R"(; [ -O "$s" ] || s=; }; if [ ! -h "$s" ] && [ -f "$s" ]; then )",
                           copy, R"( <"$s" || [ ! -e "$s" ]; fi)"),
        sink);
  }
  std::string Identity() const override { return identity_; }
  bool IsHeldOpen() const override { return true; }

 private:
  SshSession& session_;
  std::string spool_beside_;
  std::string spool_on_node_;
  std::string identity_;
};

}  // namespace

// Commands go in by standard input, so the login shell, which may be any, reads none of them.
SshSession::SshSession(const std::string& ssh, const std::string& host, Timeout timeout)
    : shell_({"sh", "-c", "exec " + ssh + R"( "$@")", "ssh", "-T", "-o", "BatchMode=yes", "--",
              host, "sh"},
             timeout),
      mark_(RandomMark()) {
  shell_.Send("exec 4>&1\n");
  OutputOf("true");  // Whatever the login scripts print comes with the first answer.
}

std::vector<std::string> SshSession::List(const std::string& path) {
  const std::string found = OutputOf(absl::StrCat(
      "find -L ", ShellQuote(FromHome(path)), " -maxdepth 1 -type f -name '*.vramtrace' -print0"));
  std::vector<std::string> paths = absl::StrSplit(found, '\0');
  // What the other machine says here becomes the name of a file of ours.
  std::erase_if(paths, [](const std::string& each) {
    return !IsTraceName(each.substr(each.rfind('/') + 1));
  });
  std::ranges::sort(paths);
  return paths;
}

std::unique_ptr<RemoteTrace> SshSession::Open(const std::string& path) {
  shell_.Send(absl::StrCat("exec 3<&-; command exec 3<", ShellQuote(path), "\n"));
  // The time of birth tells apart two files that had the same inode in turn.
  return std::make_unique<SshTrace>(
      *this, path,
      OutputOf(absl::StrCat("true <", ShellQuote(path), " && stat -L -c '%i %w' ", kHeldTrace)));
}

void SshSession::Run(const std::string& command, const Sink& sink) {
  shell_.Send(absl::StrCat("e=$({ ", command, "; } 2>&1 >&4 </dev/null) && e= || e=${e:-failed}; ",
                           "printf '", mark_, "%s", mark_, R"(' "$e")", "\n"));
  // The answer has to be read to its end, even if the sink has had enough.
  std::exception_ptr failed_allocation;
  ReceiveUntilMark([&](std::string_view piece) {
    try {
      if (!failed_allocation) sink(piece);
    } catch (const std::exception&) {
      failed_allocation = std::current_exception();
    }
  });
  std::string complaint;
  ReceiveUntilMark([&complaint](std::string_view piece) { complaint += piece; });
  if (failed_allocation) std::rethrow_exception(failed_allocation);
  if (!complaint.empty()) throw std::runtime_error(complaint);
}

std::string SshSession::OutputOf(const std::string& command) {
  std::string output;
  Run(command, [&output](std::string_view piece) { output += piece; });
  return output;
}

void SshSession::ReceiveUntilMark(const Sink& sink) {
  while (true) {
    const size_t mark_at = unread_.find(mark_);
    const bool has_mark = mark_at != std::string::npos;
    // The last bytes may be the start of a mark.
    const size_t size = has_mark ? mark_at : SaturatingSub(unread_.size(), mark_.size());
    sink(std::string_view(unread_).substr(0, size));
    unread_.erase(0, has_mark ? size + mark_.size() : size);
    if (has_mark) return;
    const std::string_view piece = shell_.Receive();
    if (piece.empty()) {
      shell_.Wait();
      throw ChildFailure("the connection was closed");
    }
    unread_ += piece;
  }
}

}  // namespace vramtrace
