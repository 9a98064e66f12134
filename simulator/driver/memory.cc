// Plain and managed memory.
#include <sys/mman.h>

#include "simulator/card.h"
#include "simulator/driver/state.h"
#include "simulator/settings.h"
#include "simulator/stubs.h"

using namespace fake_gpu;

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  const Lock lock;
  Context* context = nullptr;
  if (const CUresult error = GetCurrent(context)) return error;
  if (size == 0) return CUDA_ERROR_INVALID_VALUE;
  if (const CUresult error = CheckCapturesAllowUnsafeCall()) return error;
  return AddBlockOnCard({Kind::kPlain, 0, size, context->device, context}, address);
}

CUresult cuMemAllocPitch(CUdeviceptr* address, size_t* pitch, size_t width, size_t height,
                         unsigned element_bytes) {
  if (element_bytes != 4 && element_bytes != 8 && element_bytes != 16) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  const size_t padded = RoundUp(width, 512);
  size_t size = 0;
  if (__builtin_mul_overflow(padded, height, &size)) return CUDA_ERROR_OUT_OF_MEMORY;
  if (const CUresult error = cuMemAlloc(address, size)) return error;
  *pitch = padded;
  return CUDA_SUCCESS;
}

// Its pages stay on the host, since no kernel touches them.
CUresult cuMemAllocManaged(CUdeviceptr* address, size_t size, unsigned flags) {
  const Lock lock;
  Context* context = nullptr;
  if (const CUresult error = GetCurrent(context)) return error;
  if (size == 0 || (flags != CU_MEM_ATTACH_GLOBAL && flags != CU_MEM_ATTACH_HOST)) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  if (const CUresult error = CheckCapturesAllowUnsafeCall()) return error;
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;
  *address = reinterpret_cast<CUdeviceptr>(memory);
  AddBlock({Kind::kManaged, *address, size, context->device, context});
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  const Lock lock;
  CompleteAllWork();
  if (address == 0) return CUDA_SUCCESS;
  if (const CUresult error = CheckCapturesAllowUnsafeCall()) return error;
  for (const Kind kind : {Kind::kPlain, Kind::kManaged, Kind::kPooled, Kind::kGraph}) {
    if (FreeBlockOfKind(kind, address) == CUDA_SUCCESS) return CUDA_SUCCESS;
  }
  return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  CUdevice device = 0;
  if (const CUresult error = cuCtxGetDevice(&device)) return error;
  *free = card::FreeBytes(CardOf(device));
  *total = Capacity();
  return CUDA_SUCCESS;
}

FAKE_SUCCEEDS(cuMemAdvise)
FAKE_SUCCEEDS(cuMemPrefetchAsync)
