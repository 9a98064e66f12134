// JAX looks for the driver's device file before it tries CUDA, so `stat` finds one.
#include <fcntl.h>
#include <sys/stat.h>

#include <string_view>

#include "simulator/stubs.h"

FAKE_EXPORT(stat64, const char* path, struct stat* status) {
  const bool is_ours = path != nullptr && std::string_view(path) == "/dev/nvidiactl";
  // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): the caller's mistake, passed on.
  return fstatat(AT_FDCWD, is_ours ? "/dev/null" : path, status, 0);
}

// What a Python built against a C library before 2.33 calls.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
FAKE_EXPORT(__xstat64, int /*version*/, const char* path, struct stat* status) {
  return Fake_stat64(path, status);
}
