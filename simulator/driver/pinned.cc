// Pinned host memory. It is counted, but not really locked.
#include <sys/mman.h>

#include "simulator/driver/state.h"
#include "simulator/settings.h"
#include "simulator/stubs.h"

using namespace fake_gpu;

namespace {

CUresult CheckPinnable(uint64_t size, Context*& context) {
  static const uint64_t limit = NumberSetting("FAKE_GPU_PINNED_BYTES", UINT64_MAX);
  if (const CUresult error = GetCurrent(context)) return error;
  if (size == 0) return CUDA_ERROR_INVALID_VALUE;
  if (const CUresult error = CheckCapturesAllowUnsafeCall()) return error;
  return size <= limit - PinnedBytes() ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

}  // namespace

CUresult cuMemHostAlloc(void** address, size_t size, unsigned /*flags*/) {
  const Lock lock;
  Context* context = nullptr;
  if (const CUresult error = CheckPinnable(size, context)) return error;
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;
  *address = memory;
  AddBlock({Kind::kPinned, reinterpret_cast<CUdeviceptr>(memory), size, context->device, context});
  return CUDA_SUCCESS;
}

CUresult cuMemAllocHost(void** address, size_t size) { return cuMemHostAlloc(address, size, 0); }

CUresult cuMemFreeHost(void* address) {
  if (address == nullptr) return CUDA_SUCCESS;
  const Lock lock;
  return FreeBlockOfKind(Kind::kPinned, reinterpret_cast<CUdeviceptr>(address));
}

CUresult cuMemHostRegister(void* memory, size_t size, unsigned /*flags*/) {
  const auto address = reinterpret_cast<CUdeviceptr>(memory);
  if (address == 0 || IsDeviceAddress(address)) return CUDA_ERROR_INVALID_VALUE;
  const Lock lock;
  if (OverlapsBlock(address, size)) return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
  Context* context = nullptr;
  if (const CUresult error = CheckPinnable(size, context)) return error;
  AddBlock({Kind::kRegistered, address, size, context->device, context});
  return CUDA_SUCCESS;
}
FAKE_ALIAS(cuMemHostRegister, cuMemHostRegister_v2)

CUresult cuMemHostUnregister(void* address) {
  const Lock lock;
  const CUresult result =
      FreeBlockOfKind(Kind::kRegistered, reinterpret_cast<CUdeviceptr>(address));
  return result == CUDA_SUCCESS ? result : CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* memory, unsigned /*flags*/) {
  return cuPointerGetAttribute(address, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                               reinterpret_cast<CUdeviceptr>(memory));
}
