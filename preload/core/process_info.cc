#include "preload/core/process_info.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <string_view>

#include "preload/core/read_file.h"
#include "preload/core/settings.h"
#include "trace_format/layout.h"

namespace vramtrace::preload {
namespace {

constexpr std::array kAllowedVariables = {
    "CUDA_VISIBLE_DEVICES", "VRAMTRACE_SIMULATED",
    // The allocators' settings.
    "PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_NO_CUDA_MEMORY_CACHING",
    "TF_FORCE_GPU_ALLOW_GROWTH", "TF_GPU_ALLOCATOR", "XLA_CLIENT_MEM_FRACTION",
    "XLA_PYTHON_CLIENT_ALLOCATOR", "XLA_PYTHON_CLIENT_MEM_FRACTION",
    "XLA_PYTHON_CLIENT_PREALLOCATE", "CUPY_GPU_MEMORY_LIMIT",
    // Jobs and ranks, as `vramtrace run`, torchrun, Slurm and MPI name them.
    "VRAMTRACE_PREFIX", "MASTER_PORT", "RANK", "LOCAL_RANK", "WORLD_SIZE", "SLURM_JOB_ID",
    "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_RESTART_COUNT", "TORCHELASTIC_RESTART_COUNT",
    "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "PMI_RANK", "PMI_SIZE", "PMIX_NAMESPACE",
    "PMIX_RANK"};

// A job that sets its title puts everything into the first word, and any of that may be a secret.
std::string_view ExecutableIn(std::string_view first_word) {
  if (access(std::string(first_word).c_str(), F_OK) != 0) {
    first_word = first_word.substr(0, first_word.find(' '));
  }
  return first_word.substr(first_word.rfind('/') + 1);
}

}  // namespace

std::string ProgramOf(const std::string& process) {
  const std::string command_line = ReadFile("/proc/" + process + "/cmdline", size_t{1} << 20);
  std::string_view rest = command_line;
  const auto next_word = [&rest] {
    const std::string_view word = rest.substr(0, rest.find('\0'));
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
    return word;
  };
  const std::string_view executable = ExecutableIn(next_word());

  std::string program(executable);
  while (executable.starts_with("python") && !rest.empty()) {
    const std::string_view word = next_word();
    if (word == "-m") return program.append(" -m ").append(next_word());
    if (word.ends_with(".py") && !word.starts_with('-')) return program.append(" ").append(word);
    if (word.size() != 2 || word == "-c") break;
  }
  return program;
}

int64_t UnixMicroseconds() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::microseconds>(now).count();
}

records::Process DescribeProcess() {
  utsname system{};
  uname(&system);
  records::Process process{
      .pid = static_cast<uint32_t>(getpid()),
      .host = system.nodename,
      .start_unix_us = UnixMicroseconds(),
      .program = ProgramOf("self"),
  };
  // A setting that the job assigns itself overrides the one that we would advise for its shell.
  const std::string at_start = '\0' + ReadFile("/proc/self/environ", size_t{4} << 20);
  for (const char* name : kAllowedVariables) {
    const char* value = std::getenv(name);
    if (value == nullptr) continue;
    const std::string entry = '\0' + std::string(name) + "=" + value + '\0';
    process.environment.push_back({name, value, !at_start.contains(entry)});
  }
  return process;
}

std::string NewTracePath(const records::Process& process) {
  const Settings& settings = GetSettings();
  const std::string folder = settings.folder.data();
  constexpr int64_t kMicrosecondsPerSecond = 1'000'000;
  std::string name = settings.file_prefix.data() + process.host + "-" +
                     std::to_string(process.pid) + "-" +
                     std::to_string(process.start_unix_us % kMicrosecondsPerSecond);
  std::ranges::replace(name, '/', '_');
  return folder + "/" + name + std::string(kTraceExtension);
}

}  // namespace vramtrace::preload
