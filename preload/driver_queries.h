#ifndef VRAMTRACE_PRELOAD_DRIVER_QUERIES_H_
#define VRAMTRACE_PRELOAD_DRIVER_QUERIES_H_

#include <cuda.h>

#include <cstdint>
#include <optional>
#include <string>

#include "trace_format/event.h"

// What the recorder asks of the driver that the job has loaded. No query creates a context, takes
// device memory, disturbs a graph capture or touches the runtime's last error. None may be made
// under the recorder's lock, which CUPTI's callbacks take from inside the driver.
namespace vramtrace::preload::driver {

std::optional<int> CurrentDevice();
CUcontext CurrentContext();
bool HasPrimaryContext(int device);
bool IsCapturing(CUstream stream);

// Known only for the current context's device.
std::optional<uint64_t> FreeBytes(int device);

struct Pointer {
  CUmemoryPool pool = nullptr;
  int device = 0;
  proto::Memory memory = proto::ON_DEVICE;
};
// For a stream-ordered allocation.
Pointer Describe(CUdeviceptr address);
CUmemoryPool CurrentPool(int device);
std::optional<uint64_t> ReservedBytes(CUmemoryPool pool);
std::optional<uint64_t> GraphBytes(int device);

// Zero or empty where the driver does not answer.
uint64_t SizeOfAllocation(CUdeviceptr address);
uint64_t TotalBytes(int device);
int ComputeMajor(int device);
std::string Name(int device);
std::string Uuid(int device);  // In hexadecimal, with dashes.
int Version();                 // 13020 for 13.2.

}  // namespace vramtrace::preload::driver

#endif  // VRAMTRACE_PRELOAD_DRIVER_QUERIES_H_
