#ifndef VRAMTRACE_TOOLS_CLI_COMMANDS_H_
#define VRAMTRACE_TOOLS_CLI_COMMANDS_H_

#include <span>
#include <string>
#include <vector>

namespace vramtrace {

inline constexpr int kExitBadInput = 2;

struct ExplainOptions {
  std::vector<std::string> inputs;
  bool json = false;
};

struct RunOptions {
  std::string folder;
  std::span<char*> command;  // The end of main's argv, so a null pointer follows it.
  bool no_cupti = false;
};

struct DoctorOptions {
  std::string python;
  bool touch_driver = false;  // How the command runs itself, as a job that uses the GPU.
};

// Each returns the exit status.
int Doctor(const DoctorOptions& options);
int Explain(const ExplainOptions& options);
int Run(const RunOptions& options);

// Prints "vramtrace: <message>" to standard error.
void Say(const std::string& message);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_CLI_COMMANDS_H_
