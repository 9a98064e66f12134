#include "tools/cli/probe.h"

#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "tools/cli/inputs.h"
#include "tools/cli/job_inputs.h"
#include "tools/run/environment.h"

namespace vramtrace {
namespace {

namespace fs = std::filesystem;

constexpr unsigned kSecondsAllowed = 180;

std::string TextOf(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return std::string(absl::StripAsciiWhitespace(text.str()));
}

[[noreturn]] void Become(std::vector<std::string>& command, const fs::path& folder) {
  dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
  dup2(creat((folder / "output").c_str(), 0600), STDOUT_FILENO);
  dup2(creat((folder / "error").c_str(), 0600), STDERR_FILENO);
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  alarm(kSecondsAllowed);  // It outlives exec.
  execvp(words[0], words.data());
  (void)fputs(std::strerror(errno), stderr);
  _exit(1);
}

}  // namespace

Prober::Prober() {
  PrepareToRecord(folder_.path(), "");
  // Others may be using the GPU, so no framework is to take most of it, or to look for a cloud.
  for (const auto& [name, value] : {std::pair("XLA_PYTHON_CLIENT_PREALLOCATE", "false"),
                                    {"TF_FORCE_GPU_ALLOW_GROWTH", "true"},
                                    {"NO_GCE_CHECK", "true"},
                                    {"TPU_SKIP_MDS_QUERY", "1"},
                                    {"AWS_EC2_METADATA_DISABLED", "true"}}) {
    setenv(name, value, 1);
  }
}

Probe Prober::Run(std::vector<std::string> command) {
  (void)fflush(stdout);
  const pid_t pid = fork();
  if (pid == 0) Become(command, folder_.path());
  int status = 0;
  if (pid < 0 || waitpid(pid, &status, 0) < 0)
    throw std::system_error(errno, std::generic_category());

  const std::string errors = TextOf(folder_.path() / "error");
  Probe probe{.succeeded = status == 0,
              .output = TextOf(folder_.path() / "output"),
              .error = errors.substr(errors.rfind('\n') + 1),
              .recorded = std::nullopt};
  if (WIFSIGNALED(status))
    probe.error = absl::StrCat("it was ended by: ", strsignal(WTERMSIG(status)));
  const std::vector<std::string> traces = ListTraces(folder_.path());
  if (const std::vector<Diagnosis> processes = DiagnoseAll(traces).processes; !processes.empty()) {
    probe.recorded = processes.front();
  }
  for (const std::string& trace : traces) fs::remove(trace);
  return probe;
}

int TouchDriver() {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  const auto fails = [driver]<typename... Arguments>(const char* name, Arguments... arguments) {
    auto* function = reinterpret_cast<CUresult (*)(Arguments...)>(dlsym(driver, name));
    const CUresult result = function != nullptr ? function(arguments...) : CUDA_ERROR_NOT_FOUND;
    if (result != CUDA_SUCCESS) (void)fprintf(stderr, "%s gave CUDA error %d", name, result);
    return result != CUDA_SUCCESS;
  };
  if (driver == nullptr) {
    (void)fputs("libcuda.so.1 was not found", stderr);
    return 1;
  }
  CUcontext context = nullptr;
  CUdeviceptr address = 0;
  return fails("cuInit", 0U) || fails("cuDevicePrimaryCtxRetain", &context, 0) ||
                 fails("cuCtxSetCurrent", context) || fails("cuMemAlloc_v2", &address, size_t{1})
             ? 1
             : 0;
}

}  // namespace vramtrace
