#ifndef VRAMTRACE_TOOLS_CLI_COMMANDS_H_
#define VRAMTRACE_TOOLS_CLI_COMMANDS_H_

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tools/analysis/breakdown.h"

namespace vramtrace {

inline constexpr int kExitBadInput = 2;

struct ExplainOptions {
  std::vector<std::string> inputs;
  bool json = false;
};

struct RunOptions {
  std::string folder;
  std::span<char*> command;  // The end of main's argv, so a null pointer follows it.
  bool cupti = false;
  bool no_cupti = false;
  std::optional<std::string> max_size;
  std::optional<std::string> upload;
};

struct ReplayOptions {
  std::string input;
  std::optional<std::string> alloc_conf;
  std::optional<std::string> capacity;
  bool json = false;
};

struct TopOptions {
  std::string input;
  std::string at = "peak";
  Grouping by = Grouping::kLine;
  std::optional<int> device;
  size_t rows = 15;
  bool json = false;
};

struct DiffOptions {
  std::string before;
  std::string after;
  std::optional<std::string> fail_over;
  size_t rows = 15;
  bool json = false;
};

struct ReportOptions {
  std::string input;
  std::optional<std::string> output;
};

struct ExportOptions {
  std::string input;
  std::string format;
  std::optional<std::string> output;
};

struct WatchOptions {
  std::string folder;
  std::string interval = "1s";
  bool once = false;
};

struct CollectOptions {
  std::vector<std::string> sources;
  std::string folder = "traces";
  std::string ssh = "ssh";
  int parallel = 8;
  int timeout_s = 30;
};

struct DoctorOptions {
  std::string python;
  bool touch_driver = false;  // How the command runs itself, as a job that uses the GPU.
};

// What ExportOptions::format may be.
std::vector<std::string> ExportFormats();

// Each returns the exit status.
int Collect(const CollectOptions& options);
int Diff(const DiffOptions& options);
int Doctor(const DoctorOptions& options);
int Explain(const ExplainOptions& options);
int Export(const ExportOptions& options);
int ReplayCommand(const ReplayOptions& options);
int Report(const ReportOptions& options);
int Run(const RunOptions& options);
int Top(const TopOptions& options);
int Watch(const WatchOptions& options);

// Prints "vramtrace: <message>" to standard error.
void Warn(const std::string& message);
// Each returns the exit status too.
int UsageError(const std::string& reason);
int Print(const std::string& answer);
// As Print, to standard error.
void PrintStderr(const std::string& answer);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_CLI_COMMANDS_H_
