#ifndef VRAMTRACE_TOOLS_CLI_LIVE_REPORTER_H_
#define VRAMTRACE_TOOLS_CLI_LIVE_REPORTER_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace vramtrace {

// Says on standard error what has just gone wrong in a job that is still running, since a notebook
// or a hung job may never end.
class LiveReporter {
 public:
  // Says nothing if the trace shows nothing new.
  void operator()(const std::string& path);

 private:
  struct Told {
    std::optional<uint64_t> failure;
    int count = 0;
  };

  std::map<std::string, Told> told_;  // By trace.
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_CLI_LIVE_REPORTER_H_
