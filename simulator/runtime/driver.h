#ifndef VRAMTRACE_SIMULATOR_RUNTIME_DRIVER_H_
#define VRAMTRACE_SIMULATOR_RUNTIME_DRIVER_H_

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstdint>

#include "simulator/stubs.h"

// The runtime's way to the driver.
#pragma GCC visibility push(hidden)
namespace fake_gpu {

enum class Route : uint8_t {
  kPublic,
  kAllocation,  // Private under FAKE_GPU_MALLOC_ROUTE=private.
};

void* Resolve(const char* name, int version, Route route, cuuint64_t flags);

// Keeps a failure for cudaGetLastError. The codes that occur here are the same in both APIs.
cudaError_t Remember(CUresult result);

// The runtime makes a context current when a thread first needs one.
CUresult EnsureContext();

template <typename... Parameters, typename... Arguments>
cudaError_t Directly(CUresult (*function)(Parameters...), Arguments... arguments) {
  return Remember(function(arguments...));
}

template <typename... Parameters, typename... Arguments>
cudaError_t InContext(CUresult (*function)(Parameters...), Arguments... arguments) {
  const CUresult result = EnsureContext();
  return Remember(result == CUDA_SUCCESS ? function(arguments...) : result);
}

inline CUdeviceptr Address(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }
inline CUdeviceptr* AddressOut(void** pointer) { return reinterpret_cast<CUdeviceptr*>(pointer); }

}  // namespace fake_gpu
#pragma GCC visibility pop

// Each is the driver's function `name`, asked for once at its own ABI version.
#define RESOLVED(type, text, version, route, flags)                                                \
  ([] {                                                                                            \
    static void* const resolved = fake_gpu::Resolve(text, version, fake_gpu::Route::route, flags); \
    return reinterpret_cast<type>(resolved);                                                       \
  }())
#define DRIVER(name, version) RESOLVED(decltype(&name), #name, version, kPublic, 0)
#define DRIVER_ALLOCATION(name, version) RESOLVED(decltype(&name), #name, version, kAllocation, 0)

// Defines a runtime function that hands its arguments to the driver unchanged. There may be up to
// six, all of them integers or pointers: those travel in registers, used or not.
#define FORWARD(symbol, call, text, version, route, flags)                                    \
  FAKE_EXPORT(symbol, void* a, void* b, void* c, void* d, void* e, void* f) {                 \
    using Function = CUresult (*)(void*, void*, void*, void*, void*, void*);                  \
    return fake_gpu::call(RESOLVED(Function, text, version, route, flags), a, b, c, d, e, f); \
  }
#define FORWARDS(symbol, name, version) FORWARD(symbol, InContext, #name, version, kPublic, 0)
#define FORWARDS_ALLOCATION(symbol, name, version) \
  FORWARD(symbol, InContext, #name, version, kAllocation, 0)
#define FORWARDS_WITHOUT_CONTEXT(symbol, name, version) \
  FORWARD(symbol, Directly, #name, version, kPublic, 0)
// Defines symbol_ptsz too.
#define FORWARDS_ON_STREAM(symbol, name, version, route)   \
  FORWARD(symbol, InContext, #name, version, route, 0)     \
  FORWARD(symbol##_ptsz, InContext, #name, version, route, \
          CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)

#endif  // VRAMTRACE_SIMULATOR_RUNTIME_DRIVER_H_
