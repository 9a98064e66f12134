#include "tools/run/environment.h"

#include <cstdlib>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "tools/run/recorder_library.h"

namespace vramtrace {
namespace {

namespace fs = std::filesystem;

void Prepend(const char* variable, const std::string& entry) {
  const char* rest = std::getenv(variable);
  setenv(variable, (rest == nullptr || *rest == '\0' ? entry : entry + ":" + rest).c_str(), 1);
}

// An outer `run` may be another installation's, and two recorders would each write a trace.
void ForgetOtherRecorders() {
  const char* preload = std::getenv("LD_PRELOAD");
  if (preload == nullptr) return;
  std::vector<std::string> entries =
      absl::StrSplit(preload, absl::ByAnyChar(" :"), absl::SkipEmpty());
  std::erase_if(entries,
                [](const std::string& each) { return fs::path(each).filename() == kRecorderName; });
  setenv("LD_PRELOAD", absl::StrJoin(entries, ":").c_str(), 1);
}

}  // namespace

void PrepareToRecord(const fs::path& folder, const std::string& file_prefix) {
  setenv("VRAMTRACE_OUTPUT", fs::absolute(folder).c_str(), 1);
  setenv("VRAMTRACE_PREFIX", file_prefix.c_str(), 1);
  ForgetOtherRecorders();
  Prepend("LD_PRELOAD", PreloadableRecorder());
  // AddressSanitizer would abort a job in which it is not the first library.
  Prepend("ASAN_OPTIONS", "verify_asan_link_order=0");
}

}  // namespace vramtrace
