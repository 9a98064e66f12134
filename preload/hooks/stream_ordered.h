#ifndef VRAMTRACE_PRELOAD_HOOKS_STREAM_ORDERED_H_
#define VRAMTRACE_PRELOAD_HOOKS_STREAM_ORDERED_H_

#include <cudaTypedefs.h>

#include <cstddef>
#include <cstdint>

#include "preload/hooks/driver_layer.h"

// Handlers for the driver's own pools, behind cudaMallocAsync. Their blocks are seen one by one,
// and what they have reserved is asked for whenever it may have changed.
namespace vramtrace::preload {

CUresult OnAllocateAsync(const Call& call, PFN_cuMemAllocAsync_v11020 real, CUdeviceptr* address,
                         size_t size, CUstream stream);
CUresult OnAllocateAsync(const Call& call, PFN_cuMemAllocFromPoolAsync_v11020 real,
                         CUdeviceptr* address, size_t size, CUmemoryPool pool, CUstream stream);
CUresult OnDestroyPool(const Call& call, PFN_cuMemPoolDestroy_v11020 real, CUmemoryPool pool);

// Does nothing unless `address` is a block of such a pool.
void EndPoolBlock(Recording& recording, Release& release, uint64_t address);

void RefreshStreamOrderedPools() noexcept;

// A pool gives back what is above its threshold whenever a thread synchronises.
template <typename... Arguments>
CUresult OnMayShrinkPools(const Call& /*call*/, CUresult (*real)(Arguments...),
                          Arguments... arguments) {
  const CUresult result = real(arguments...);
  RefreshStreamOrderedPools();
  return result;
}

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_HOOKS_STREAM_ORDERED_H_
