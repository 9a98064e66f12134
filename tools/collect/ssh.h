#ifndef VRAMTRACE_TOOLS_COLLECT_SSH_H_
#define VRAMTRACE_TOOLS_COLLECT_SSH_H_

#include <memory>
#include <string>
#include <vector>

#include "tools/collect/child.h"
#include "tools/collect/trace_source.h"

namespace vramtrace {

// A shell on another machine, through one connection. That machine needs no vramtrace.
//
// A lost connection throws ChildFailure, after which this is of no more use. A failure over there
// throws std::runtime_error.
class SshSession {
 public:
  // `ssh` is a shell command, as in GIT_SSH_COMMAND.
  SshSession(const std::string& ssh, const std::string& host, Timeout timeout);

  // The paths of the traces in a folder, or of the one that `path` names.
  std::vector<std::string> List(const std::string& path);
  // The result is valid until the next call.
  std::unique_ptr<RemoteTrace> Open(const std::string& path);

  void Run(const std::string& command, const Sink& sink);

 private:
  std::string OutputOf(const std::string& command);
  void ReceiveUntilMark(const Sink& sink);

  Child shell_;
  std::string mark_;  // Ends each answer. It is random, so no file holds it.
  std::string unread_;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_COLLECT_SSH_H_
