#ifndef VRAMTRACE_PRELOAD_CORE_DRIVER_QUERIES_H_
#define VRAMTRACE_PRELOAD_CORE_DRIVER_QUERIES_H_

#include <cuda.h>

#include <cstdint>
#include <optional>
#include <string>

#include "trace_format/event.h"

// What the recorder asks of the driver that the job has loaded. No query creates a context, takes
// device memory, disturbs a graph capture or touches the runtime's last error. None may be made
// under the recorder's lock, which CUPTI's callbacks take from inside the driver.
namespace vramtrace::preload::driver {

// Looks up every function that the queries call, so that no later one takes the loader's lock.
void FindFunctions() noexcept;

// The driver refuses many calls during a graph capture and invalidates it, another thread's too,
// unless the calling thread's capture mode is relaxed. Every query is made within one of these.
class RelaxedCapture {
 public:
  RelaxedCapture() noexcept;
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture();

  bool is_relaxed() const { return is_relaxed_; }

 private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  bool is_relaxed_;
};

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

#endif  // VRAMTRACE_PRELOAD_CORE_DRIVER_QUERIES_H_
