#ifndef VRAMTRACE_TOOLS_COLLECT_CHILD_H_
#define VRAMTRACE_TOOLS_COLLECT_CHILD_H_

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "tools/base/descriptor.h"

namespace vramtrace {

// Takes a stream a piece at a time.
using Sink = std::function<void(std::string_view)>;
// How long a program may be silent.
using Timeout = std::chrono::seconds;

// A program could not start, failed or fell silent.
struct ChildFailure : std::runtime_error {
  explicit ChildFailure(const std::string& reason, bool signalled = false)
      : std::runtime_error(reason), was_signalled(signalled) {}
  bool was_signalled;
};

// A program that we talk to, and that ends with this object. Failures throw ChildFailure.
class Child {
 public:
  Child(std::vector<std::string> command, Timeout timeout);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  // If the program is gone, the next Receive tells.
  void Send(std::string_view text);
  // The next piece of its output, valid until the next call. Empty at the end.
  std::string_view Receive();
  // Call it at the end of the output. Throws the program's last complaint unless it succeeded.
  void Wait();

 private:
  std::string LastComplaint() const;

  std::string name_;
  Timeout timeout_;
  Descriptor socket_;  // Its input and output. Unlike a pipe, this need not raise SIGPIPE.
  Descriptor errors_;  // A file, so that it can never fill and block the program.
  std::vector<char> piece_;
  pid_t pid_ = 0;
};

// Each runs a program that needs no input to its end.
void StreamFrom(std::vector<std::string> command, Timeout timeout, const Sink& sink);
std::string OutputOf(std::vector<std::string> command, Timeout timeout);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_COLLECT_CHILD_H_
