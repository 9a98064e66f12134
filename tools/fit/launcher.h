#ifndef VRAMTRACE_TOOLS_FIT_LAUNCHER_H_
#define VRAMTRACE_TOOLS_FIT_LAUNCHER_H_

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "tools/base/scratch_folder.h"
#include "tools/fit/environment.h"
#include "tools/fit/monitor.h"
#include "tools/fit/notes.h"
#include "tools/model/fit_result.h"

namespace vramtrace::fit {

// What all runs of a job have in common.
struct JobOptions {
  std::vector<std::string> command;  // With {NAME} for each value.
  Environment settings;              // For variables that are not set.
  Extent extent = {};
  int gpu_count = 0;  // If 0, as CUDA_VISIBLE_DEVICES has.
  bool has_sandbox = true;
  bool has_network = false;
  std::vector<std::string> writable = {};  // Folders in which the job's changes are kept.

  // These may be called on several threads at once.
  std::function<void(std::string_view)> on_output;
  std::function<void(const FitProgress&)> on_progress;
  const std::atomic<bool>* is_interrupted = nullptr;
};

struct TrialSpec {
  Card card;
  Values values = {};
  std::vector<JobChange> changes = {};
  bool overcommits = true;  // The card reports its size, but never runs out.
  bool is_brief = false;
  bool is_quiet = false;
  std::function<void()> on_overflow = nullptr;
  const std::atomic<bool>* is_cancelled = nullptr;
};

// One finished run on the simulated GPU. Its traces last as long as it does.
struct Trial {
  std::shared_ptr<const ScratchFolder> folder;
  std::vector<std::string> traces = {};
  Values values = {};
  Extent extent = {};
  Notes notes = {};
  StopReason stop = StopReason::kEnded;
  int wait_status = 0;
  uint64_t peak_ram = 0;
  std::string unshown_output = {};  // The end of it.
};

class Launcher {
 public:
  explicit Launcher(JobOptions options);

  // Thread-safe. Throws sandbox::Unavailable, or std::system_error if the command does not start.
  Trial Run(const TrialSpec& spec) const;

  const JobOptions& options() const { return options_; }

 private:
  Environment EnvironmentFor(const TrialSpec& spec, const std::filesystem::path& work) const;

  JobOptions options_;
  ScratchFolder scratch_;
  std::filesystem::path kernel_cache_;
  Environment environment_;
};

// Bytes of RAM that could be had without swapping, within our cgroup's limit.
uint64_t AvailableRam();

}  // namespace vramtrace::fit

#endif  // VRAMTRACE_TOOLS_FIT_LAUNCHER_H_
