// Copies and fills. The device forgets what it is given and reads back as zeros.
#include <cstring>

#include "simulator/driver/state.h"
#include "simulator/stubs.h"

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size) {
  if (size == 0 || fake_gpu::IsDeviceAddress(to)) return CUDA_SUCCESS;
  auto* target = reinterpret_cast<void*>(to);
  if (fake_gpu::IsDeviceAddress(from)) {
    std::memset(target, 0, size);
  } else {
    std::memmove(target, reinterpret_cast<const void*>(from), size);
  }
  return CUDA_SUCCESS;
}
FAKE_ALIAS(cuMemcpyAsync, cuMemcpy)
FAKE_ALIAS(cuMemcpyDtoD_v2, cuMemcpy)
FAKE_ALIAS(cuMemcpyDtoDAsync_v2, cuMemcpy)
FAKE_ALIAS(cuMemcpyDtoH_v2, cuMemcpy)
FAKE_ALIAS(cuMemcpyDtoHAsync_v2, cuMemcpy)
FAKE_ALIAS(cuMemcpyHtoD_v2, cuMemcpy)
FAKE_ALIAS(cuMemcpyHtoDAsync_v2, cuMemcpy)

FAKE_SUCCEEDS(cuMemcpyPeerAsync)
FAKE_SUCCEEDS(cuMemsetD8)
FAKE_SUCCEEDS(cuMemsetD8Async)
FAKE_SUCCEEDS(cuMemsetD16)
FAKE_SUCCEEDS(cuMemsetD16Async)
FAKE_SUCCEEDS(cuMemsetD32)
FAKE_SUCCEEDS(cuMemsetD32Async)
