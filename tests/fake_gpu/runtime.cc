// The runtime's way to the driver, and its devices and memory.
#include "tests/fake_gpu/runtime.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "tests/fake_gpu/settings.h"
#include "tests/fake_gpu/stubs.h"

namespace fake_gpu {
namespace {

thread_local cudaError_t last_error = cudaSuccess;

// The codes that occur here are the same in both APIs.
cudaError_t Remember(CUresult result) {
  if (result != CUDA_SUCCESS) last_error = static_cast<cudaError_t>(result);
  return static_cast<cudaError_t>(result);
}

template <typename Function>
void Resolve(PFN_cuGetProcAddress_v12000 resolver, Function& function, const char* name,
             int version) {
  resolver(name, reinterpret_cast<void**>(&function), version, 0, nullptr);
}

// As the real runtime does it: open the driver with local scope, take the resolver by dlsym, ask it
// for itself, and ask the answer for each name at that function's own ABI version.
Driver LoadDriver() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) std::abort();
  Driver driver{};
  Resolve(reinterpret_cast<PFN_cuGetProcAddress_v12000>(dlsym(library, "cuGetProcAddress_v2")),
          driver.resolve, "cuGetProcAddress", 12000);
  driver.resolve_privately = reinterpret_cast<PFN_cuGetProcAddress_v12000>(
      reinterpret_cast<void* (*)()>(dlsym(library, "FakePrivateResolver"))());

  const auto memory_route =
      SettingIs("FAKE_GPU_MALLOC_ROUTE", "private") ? driver.resolve_privately : driver.resolve;
  Resolve(memory_route, driver.allocate, "cuMemAlloc", 3020);
  Resolve(memory_route, driver.free, "cuMemFree", 3020);
  Resolve(driver.resolve, driver.get_memory, "cuMemGetInfo", 3020);
  Resolve(driver.resolve, driver.get_pointer_attribute, "cuPointerGetAttribute", 4000);
  Resolve(driver.resolve, driver.get_attribute, "cuDeviceGetAttribute", 2000);
  Resolve(driver.resolve, driver.get_name, "cuDeviceGetName", 2000);
  Resolve(driver.resolve, driver.get_version, "cuDriverGetVersion", 2020);
  Resolve(driver.resolve, driver.retain_context, "cuDevicePrimaryCtxRetain", 7000);
  Resolve(driver.resolve, driver.set_context, "cuCtxSetCurrent", 4000);
  Resolve(driver.resolve, driver.get_device, "cuCtxGetDevice", 2000);
  return driver;
}

bool IsOnDevice(const void* address) {
  CUmemorytype type = CU_MEMORYTYPE_HOST;
  return TheDriver().get_pointer_attribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                           reinterpret_cast<CUdeviceptr>(address)) == CUDA_SUCCESS;
}

cudaError_t Allocate(void** address, size_t size) {
  *address = nullptr;
  if (size == 0) return cudaSuccess;
  return Remember(DriverInContext().allocate(reinterpret_cast<CUdeviceptr*>(address), size));
}

}  // namespace

const Driver& TheDriver() {
  static const Driver driver = LoadDriver();
  return driver;
}

const Driver& DriverInContext() {
  if (CUdevice device = 0; TheDriver().get_device(&device) != CUDA_SUCCESS) cudaSetDevice(0);
  return TheDriver();
}

}  // namespace fake_gpu

using fake_gpu::Remember;
using fake_gpu::TheDriver;

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned version,
                                             unsigned long long flags,
                                             cudaDriverEntryPointQueryResult* status) {
  const bool privately = fake_gpu::SettingIs("FAKE_GPU_ENTRY_POINT_ROUTE", "private");
  return Remember((privately ? TheDriver().resolve_privately : TheDriver().resolve)(
      name, function, static_cast<int>(version), flags,
      reinterpret_cast<CUdriverProcAddressQueryResult*>(status)));
}

cudaError_t cudaGetDriverEntryPoint(const char* name, void** function, unsigned long long flags,
                                    cudaDriverEntryPointQueryResult* status) {
  return cudaGetDriverEntryPointByVersion(name, function, CUDART_VERSION, flags, status);
}

cudaError_t cudaGetLastError() { return std::exchange(fake_gpu::last_error, cudaSuccess); }
cudaError_t cudaPeekAtLastError() { return fake_gpu::last_error; }

const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaErrorMemoryAllocation ? "out of memory" : "fake GPU error";
}

const char* cudaGetErrorName(cudaError_t error) {
  return error == cudaErrorMemoryAllocation ? "cudaErrorMemoryAllocation" : "cudaErrorUnknown";
}

cudaError_t cudaDriverGetVersion(int* version) {
  return Remember(TheDriver().get_version(version));
}
cudaError_t cudaRuntimeGetVersion(int* version) { return cudaDriverGetVersion(version); }

cudaError_t cudaGetDeviceCount(int* count) {
  *count = fake_gpu::DeviceCount();
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  if (TheDriver().get_device(device) != CUDA_SUCCESS) *device = 0;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  CUcontext context = nullptr;
  const CUresult result = TheDriver().retain_context(&context, device);
  return Remember(result == CUDA_SUCCESS ? TheDriver().set_context(context) : result);
}

// The two APIs number their attributes alike.
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return Remember(
      TheDriver().get_attribute(value, static_cast<CUdevice_attribute>(attribute), device));
}

cudaError_t cudaDeviceGetPCIBusId(char* id, int length, int device) {
  (void)snprintf(id, length, "0000:%02x:00.0", device);
  return cudaSuccess;
}

cudaError_t cudaDeviceCanAccessPeer(int* can, int /*device*/, int /*peer*/) {
  *can = 0;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** address, size_t size) { return fake_gpu::Allocate(address, size); }

cudaError_t cudaFree(void* address) {
  fake_gpu::Synchronize();
  return Remember(fake_gpu::DriverInContext().free(reinterpret_cast<CUdeviceptr>(address)));
}

// The real ones never pass through cuMemAlloc or cuMemFree, so these avoid the hooks on them.
cudaError_t cudaMallocAsync(void** address, size_t size, cudaStream_t /*stream*/) {
  PFN_cuMemAlloc_v3020 allocate = nullptr;
  fake_gpu::Resolve(fake_gpu::DriverInContext().resolve_privately, allocate, "cuMemAlloc", 3020);
  return Remember(allocate(reinterpret_cast<CUdeviceptr*>(address), size));
}

cudaError_t cudaFreeAsync(void* address, cudaStream_t /*stream*/) {
  PFN_cuMemFree_v3020 free = nullptr;
  fake_gpu::Resolve(TheDriver().resolve_privately, free, "cuMemFree", 3020);
  return Remember(free(reinterpret_cast<CUdeviceptr>(address)));
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return Remember(fake_gpu::DriverInContext().get_memory(free, total));
}

cudaError_t cudaMallocHost(void** address, size_t size) {
  *address = std::malloc(size);
  return Remember(*address != nullptr ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY);
}

cudaError_t cudaHostAlloc(void** address, size_t size, unsigned /*flags*/) {
  return cudaMallocHost(address, size);
}

cudaError_t cudaFreeHost(void* address) {
  std::free(address);
  return cudaSuccess;
}

// The device reads back as zeros.
cudaError_t cudaMemcpy(void* to, const void* from, size_t size, cudaMemcpyKind /*kind*/) {
  if (fake_gpu::IsOnDevice(to)) return cudaSuccess;
  fake_gpu::IsOnDevice(from) ? std::memset(to, 0, size) : std::memmove(to, from, size);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind kind,
                            cudaStream_t /*stream*/) {
  return cudaMemcpy(to, from, size, kind);
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
  // Older releases have a shorter struct, so only its first fields are written.
  attributes->type =
      fake_gpu::IsOnDevice(address) ? cudaMemoryTypeDevice : cudaMemoryTypeUnregistered;
  return cudaGetDevice(&attributes->device);
}

FAKE_CREATES(cudaDeviceGetDefaultMemPool)
FAKE_SUCCEEDS(cudaHostRegister)
FAKE_SUCCEEDS(cudaHostUnregister)
FAKE_SUCCEEDS(cudaMemcpyPeerAsync)
FAKE_SUCCEEDS(cudaMemcpyToSymbol)
FAKE_SUCCEEDS(cudaMemPoolGetAttribute)
FAKE_SUCCEEDS(cudaMemPoolSetAttribute)
FAKE_SUCCEEDS(cudaMemPoolTrimTo)
FAKE_SUCCEEDS(cudaMemset)
FAKE_SUCCEEDS(cudaMemsetAsync)
