// The runtime's devices and their primary contexts.
#include <array>
#include <atomic>

#include "simulator/runtime/driver.h"
#include "simulator/settings.h"

using namespace fake_gpu;

namespace {

// The runtime holds one reference to each primary context that it uses.
std::array<std::atomic<CUcontext>, kMaxDevices> retained;
thread_local int chosen_device = 0;

CUresult UseDevice(int device) {
  unsigned flags = 0;
  int active = 0;
  if (const CUresult error = DRIVER(cuDevicePrimaryCtxGetState, 7000)(device, &flags, &active)) {
    return error;
  }
  if (active == 0 || retained[device] == nullptr) {
    CUcontext context = nullptr;
    if (const CUresult error = DRIVER(cuDevicePrimaryCtxRetain, 7000)(&context, device))
      return error;
    if (retained[device].exchange(context) != nullptr) {
      DRIVER(cuDevicePrimaryCtxRelease, 7000)(device);
    }
  }
  chosen_device = device;
  return DRIVER(cuCtxSetCurrent, 4000)(retained[device]);
}

bool GetContextDevice(int* device) { return DRIVER(cuCtxGetDevice, 2000)(device) == CUDA_SUCCESS; }

}  // namespace

CUresult fake_gpu::EnsureContext() {
  int device = 0;
  return GetContextDevice(&device) ? CUDA_SUCCESS : UseDevice(chosen_device);
}

cudaError_t cudaSetDevice(int device) { return Remember(UseDevice(device)); }

cudaError_t cudaGetDevice(int* device) {
  if (!GetContextDevice(device)) *device = chosen_device;
  return cudaSuccess;
}

cudaError_t cudaDeviceReset() {
  cudaGetDevice(&chosen_device);
  return Directly(DRIVER(cuDevicePrimaryCtxReset, 7000), chosen_device);
}

// The two APIs number their attributes and limits alike.
FORWARDS_WITHOUT_CONTEXT(cudaDeviceGetAttribute, cuDeviceGetAttribute, 2000)
FORWARDS_WITHOUT_CONTEXT(cudaDeviceCanAccessPeer, cuDeviceCanAccessPeer, 4000)
FORWARDS_WITHOUT_CONTEXT(cudaDeviceGetPCIBusId, cuDeviceGetPCIBusId, 4010)
FORWARDS_WITHOUT_CONTEXT(cudaDriverGetVersion, cuDriverGetVersion, 2020)
FORWARDS_WITHOUT_CONTEXT(cudaGetDeviceCount, cuDeviceGetCount, 2000)
FORWARDS_WITHOUT_CONTEXT(cudaRuntimeGetVersion, cuDriverGetVersion, 2020)
FORWARDS(cudaDeviceGetLimit, cuCtxGetLimit, 3010)
FORWARDS(cudaDeviceSetLimit, cuCtxSetLimit, 3010)
FAKE_SUCCEEDS(cudaDeviceSetSharedMemConfig)
