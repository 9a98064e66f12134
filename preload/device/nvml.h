#ifndef VRAMTRACE_PRELOAD_DEVICE_NVML_H_
#define VRAMTRACE_PRELOAD_DEVICE_NVML_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// What `nvidia-smi` would show. NVML is loaded on first use, which takes the loader's lock.
namespace vramtrace::preload::nvml {

struct Use {
  uint32_t pid;  // In a container, this may be the host's.
  uint64_t bytes;
  bool has_our_id = false;  // The pid is also this process's, or one of its threads'.
};

struct Reading {
  uint64_t free_bytes = 0;
  std::vector<Use> processes;
};

// Empty if NVML works.
std::string_view Problem();
std::string Version();

// NVML numbers devices in its own way, so it is asked by UUID.
std::optional<Reading> Read(const std::string& uuid);

}  // namespace vramtrace::preload::nvml

#endif  // VRAMTRACE_PRELOAD_DEVICE_NVML_H_
