#ifndef VRAMTRACE_PRELOAD_HOOKS_TABLE_H_
#define VRAMTRACE_PRELOAD_HOOKS_TABLE_H_

// Every CUDA entry point that is hooked. This one table drives the exported symbols, dlsym and the
// resolvers. Its columns:
//   symbol      the exported name
//   api         the name that resolvers are asked for, and that the trace shows
//   since       the first CUDA version at which `api` means `symbol`; newer ones come first
//   handler     called with the Call, the real function and the arguments
//   result, parameters, arguments
//
// The unsuffixed cuMemAlloc and cuMemFree are a 32-bit ABI, and are left alone. cuMemAddressReserve
// and cuMemAddressFree deal in addresses, not memory.

// clang-format off
#define VRAMTRACE_MEMORY_HOOKS(X)                                                                  \
  X(cudaMalloc, cudaMalloc, 0, OnAllocate, cudaError_t,                                            \
    (void** address, size_t size), (address, size))                                                \
  X(cudaFree, cudaFree, 0, OnFree, cudaError_t,                                                    \
    (void* address), (address))                                                                    \
  X(cuMemAlloc_v2, cuMemAlloc, 3020, OnAllocate, CUresult,                                         \
    (CUdeviceptr* address, size_t size), (address, size))                                          \
  X(cuMemFree_v2, cuMemFree, 3020, OnFree, CUresult,                                               \
    (CUdeviceptr address), (address))                                                              \
  X(cuMemCreate, cuMemCreate, 10020, OnCreate, CUresult,                                           \
    (Handle* handle, size_t size, const CUmemAllocationProp* properties, Flags flags),             \
    (handle, size, properties, flags))                                                             \
  X(cuMemRetainAllocationHandle, cuMemRetainAllocationHandle, 11000, OnRetain, CUresult,           \
    (Handle* handle, void* address), (handle, address))                                            \
  X(cuMemRelease, cuMemRelease, 10020, OnRelease, CUresult,                                        \
    (Handle handle), (handle))                                                                     \
  X(cuMemMap, cuMemMap, 10020, OnMap, CUresult,                                                    \
    (CUdeviceptr address, size_t size, size_t offset, Handle handle, Flags flags),                 \
    (address, size, offset, handle, flags))                                                        \
  X(cuMemUnmap, cuMemUnmap, 10020, OnUnmap, CUresult,                                              \
    (CUdeviceptr address, size_t size), (address, size))

// `status` is passed on and never read: runtimes before 12.0 have no such parameter.
#define VRAMTRACE_RESOLVER_HOOKS(X)                                                                \
  X(cuGetProcAddress_v2, cuGetProcAddress, 12000, OnResolve, CUresult,                             \
    (const char* name, void** function, int version, Flags flags, void* status),                   \
    (name, function, version, flags, status))                                                      \
  X(cuGetProcAddress, cuGetProcAddress, 11030, OnResolve, CUresult,                                \
    (const char* name, void** function, int version, Flags flags),                                 \
    (name, function, version, flags))                                                              \
  X(cudaGetDriverEntryPointByVersion, cudaGetDriverEntryPointByVersion, 0, OnResolve, cudaError_t, \
    (const char* name, void** function, unsigned version, Flags flags, void* status),              \
    (name, function, version, flags, status))                                                      \
  X(cudaGetDriverEntryPointByVersion_ptsz, cudaGetDriverEntryPointByVersion, 0, OnResolve,         \
    cudaError_t, (const char* name, void** function, unsigned version, Flags flags, void* status), \
    (name, function, version, flags, status))                                                      \
  X(cudaGetDriverEntryPoint, cudaGetDriverEntryPoint, 0, OnResolveLatest, cudaError_t,             \
    (const char* name, void** function, Flags flags, void* status),                                \
    (name, function, flags, status))                                                               \
  X(cudaGetDriverEntryPoint_ptsz, cudaGetDriverEntryPoint, 0, OnResolveLatest, cudaError_t,        \
    (const char* name, void** function, Flags flags, void* status),                                \
    (name, function, flags, status))
// clang-format on

#endif  // VRAMTRACE_PRELOAD_HOOKS_TABLE_H_
