#ifndef VRAMTRACE_PRELOAD_CORE_SETTINGS_H_
#define VRAMTRACE_PRELOAD_CORE_SETTINGS_H_

#include <array>
#include <climits>
#include <cstdint>

namespace vramtrace::preload {

enum class CuptiSetting : uint8_t { kNever, kAfterEscape, kAlways };

// The VRAMTRACE_* variables as they were when the library was loaded; the job may later change its
// directory or its environment. Reading them allocates nothing.
struct Settings {
  bool disabled = false;
  CuptiSetting cupti = CuptiSetting::kAfterEscape;
  std::array<char, PATH_MAX> folder{};  // Absolute.
  std::array<char, 64> file_prefix{};
  uint64_t max_bytes = 0;
  std::array<char, 96> notices{};  // How to reach `vramtrace run`.
};

const Settings& GetSettings();

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_CORE_SETTINGS_H_
