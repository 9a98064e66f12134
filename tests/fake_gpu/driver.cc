// The driver's devices, contexts and resolver.
#include <cuda.h>
#include <dlfcn.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <map>
#include <string>
#include <string_view>

#include "tests/fake_gpu/settings.h"
#include "tests/fake_gpu/stubs.h"

namespace {

// A context is its device's entry here.
std::array<std::atomic<bool>, fake_gpu::kMaxDevices> context_is_active;
thread_local std::atomic<bool>* current_context = nullptr;

bool IsDevice(int device) { return device >= 0 && device < fake_gpu::DeviceCount(); }

// Straight from this library, as in the real driver: no interposer sees the lookup.
void* OwnSymbol(const std::string& name) {
  static auto* const lookup =
      reinterpret_cast<void* (*)(void*, const char*)>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"));
  static void* const self = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  return lookup(self, name.c_str());
}

// The CUDA version from which a name means its _v2, for those that have both here.
int SecondVersionSince(std::string_view name) {
  if (name == "cuGetProcAddress") return 12000;
  return name == "cuMemAlloc" ? 3020 : INT32_MAX;
}

}  // namespace

CUresult cuGetProcAddress(const char* name, void** function, int version, cuuint64_t /*flags*/,
                          CUdriverProcAddressQueryResult* status) {
  *function = OwnSymbol(std::string(name) + (version >= SecondVersionSince(name) ? "_v2" : ""));
  if (*function == nullptr) *function = OwnSymbol(std::string(name) + "_v2");
  if (status != nullptr) {
    *status =
        *function != nullptr ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  }
  return CUDA_SUCCESS;
}

#undef cuGetProcAddress
FAKE_EXPORT(cuGetProcAddress, const char* name, void** function, int version, cuuint64_t flags) {
  cuGetProcAddress_v2(name, function, version, flags, nullptr);
  return *function != nullptr ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

// Stands for the tables that the real driver shares only with the real runtime.
extern "C" void* FakePrivateResolver() { return reinterpret_cast<void*>(&cuGetProcAddress_v2); }

// The 32-bit ABI exists, so that a hook on the wrong name would show.
#undef cuMemAlloc
FAKE_EXPORT(cuMemAlloc, void) { return CUDA_ERROR_NOT_SUPPORTED; }

CUresult cuGetExportTable(const void** table, const CUuuid* /*id*/) {
  *table = nullptr;
  return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuDriverGetVersion(int* version) {
  *version = 13020;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char** text) {
  *text = error == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "fake GPU error";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  *count = fake_gpu::DeviceCount();
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return IsDevice(ordinal) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char* name, int length, CUdevice /*device*/) {
  (void)snprintf(name, length, "Simulated GPU");
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice /*device*/) {
  *bytes = fake_gpu::Capacity();
  return CUDA_SUCCESS;
}

// An A100, as far as launch configurations go.
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice /*device*/) {
  static const auto& values = *new std::map<CUdevice_attribute, int>{
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 8},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 108},
      {CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, INT32_MAX},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, 65535},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, 32},
      {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, 65536},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 48 << 10},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 163 << 10},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 164 << 10},
      {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 40 << 20},
      {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 1},
      {CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 1},
  };
  const auto found = values.find(attribute);
  *value = found == values.end() ? 0 : found->second;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  if (!IsDevice(device)) return CUDA_ERROR_INVALID_DEVICE;
  context_is_active[device] = true;
  *context = reinterpret_cast<CUcontext>(&context_is_active[device]);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  if (!IsDevice(device)) return CUDA_ERROR_INVALID_DEVICE;
  *flags = 0;
  *active = context_is_active[device] ? 1 : 0;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  current_context = reinterpret_cast<std::atomic<bool>*>(context);
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = reinterpret_cast<CUcontext>(current_context);
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) {
  if (current_context == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  *device = static_cast<CUdevice>(current_context - context_is_active.data());
  return CUDA_SUCCESS;
}

FAKE_SUCCEEDS(cuInit)
FAKE_SUCCEEDS(cuMemSetAccess)

// Kernels load and do nothing.
FAKE_CREATES(cuModuleLoad)
FAKE_CREATES(cuModuleLoadData)
FAKE_CREATES(cuModuleLoadDataEx)
FAKE_CREATES(cuModuleGetFunction)
FAKE_SUCCEEDS(cuModuleUnload)
FAKE_SUCCEEDS(cuFuncSetAttribute)
FAKE_SUCCEEDS(cuFuncSetCacheConfig)
FAKE_SUCCEEDS(cuLaunchKernel)
FAKE_SUCCEEDS(cuLaunchKernelEx)
FAKE_SUCCEEDS(cuLaunchCooperativeKernel)
FAKE_SUCCEEDS(cuMemsetD32Async)
#undef cuStreamWriteValue32
FAKE_SUCCEEDS(cuStreamWriteValue32)
FAKE_SUCCEEDS(cuStreamWriteValue32_v2)

// PyTorch refuses to start unless these exist.
#define FAKE_UNSUPPORTED(symbol) \
  FAKE_EXPORT(symbol, void) { return CUDA_ERROR_NOT_SUPPORTED; }
FAKE_UNSUPPORTED(cuMemGetAddressRange)
FAKE_UNSUPPORTED(cuMemGetAllocationPropertiesFromHandle)
FAKE_UNSUPPORTED(cuMemExportToShareableHandle)
FAKE_UNSUPPORTED(cuMemImportFromShareableHandle)
FAKE_UNSUPPORTED(cuFuncGetAttribute)
FAKE_UNSUPPORTED(cuLinkCreate_v2)
FAKE_UNSUPPORTED(cuLinkAddData_v2)
FAKE_UNSUPPORTED(cuLinkComplete)
FAKE_UNSUPPORTED(cuOccupancyMaxActiveBlocksPerMultiprocessor)
FAKE_UNSUPPORTED(cuTensorMapEncodeTiled)
