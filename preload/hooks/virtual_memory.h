#ifndef VRAMTRACE_PRELOAD_HOOKS_VIRTUAL_MEMORY_H_
#define VRAMTRACE_PRELOAD_HOOKS_VIRTUAL_MEMORY_H_

#include <cudaTypedefs.h>

#include <cstddef>

#include "preload/core/call.h"

// Handlers for the virtual-memory calls. cuMemCreate takes the physical memory, which stays until
// the handle's last reference is released and its last mapping is gone. An imported handle is
// another process's memory, and is recorded by its mappings alone.
namespace vramtrace::preload {

using Handle = CUmemGenericAllocationHandle;
using Flags = unsigned long long;

CUresult OnCreate(const Call& call, PFN_cuMemCreate_v10020 real, Handle* handle, size_t size,
                  const CUmemAllocationProp* properties, Flags flags);
CUresult OnRetain(const Call& call, PFN_cuMemRetainAllocationHandle_v11000 real, Handle* handle,
                  void* address);
CUresult OnRelease(const Call& call, PFN_cuMemRelease_v10020 real, Handle handle);
CUresult OnMap(const Call& call, PFN_cuMemMap_v10020 real, CUdeviceptr address, size_t size,
               size_t offset, Handle handle, Flags flags);
CUresult OnUnmap(const Call& call, PFN_cuMemUnmap_v10020 real, CUdeviceptr address, size_t size);

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_HOOKS_VIRTUAL_MEMORY_H_
