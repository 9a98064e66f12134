#ifndef VRAMTRACE_PRELOAD_DRIVER_QUERIES_H_
#define VRAMTRACE_PRELOAD_DRIVER_QUERIES_H_

#include <cstdint>
#include <optional>
#include <string>

// What the recorder asks of the driver that the job has loaded. No query creates a context, takes
// device memory or touches the runtime's last error.
namespace vramtrace::preload::driver {

std::optional<int> CurrentDevice();

// Known only for the current context's device.
std::optional<uint64_t> FreeBytes(int device);

// Zero or empty where the driver does not answer.
uint64_t TotalBytes(int device);
std::string Name(int device);
std::string Version();

}  // namespace vramtrace::preload::driver

#endif  // VRAMTRACE_PRELOAD_DRIVER_QUERIES_H_
