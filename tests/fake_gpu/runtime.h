#ifndef VRAMTRACE_TESTS_FAKE_GPU_RUNTIME_H_
#define VRAMTRACE_TESTS_FAKE_GPU_RUNTIME_H_

#include <cudaTypedefs.h>

// What the parts of the fake runtime share.
namespace fake_gpu {

struct Driver {
  PFN_cuGetProcAddress_v12000 resolve;
  PFN_cuGetProcAddress_v12000 resolve_privately;
  PFN_cuMemAlloc_v3020 allocate;
  PFN_cuMemFree_v3020 free;
  PFN_cuMemGetInfo_v3020 get_memory;
  PFN_cuPointerGetAttribute_v4000 get_pointer_attribute;
  PFN_cuDeviceGetAttribute_v2000 get_attribute;
  PFN_cuDeviceGetName_v2000 get_name;
  PFN_cuDriverGetVersion_v2020 get_version;
  PFN_cuDevicePrimaryCtxRetain_v7000 retain_context;
  PFN_cuCtxSetCurrent_v4000 set_context;
  PFN_cuCtxGetDevice_v2000 get_device;
};

const Driver& TheDriver();
// As above, with a context current, as the runtime makes one when a thread first needs it.
const Driver& DriverInContext();

// Makes all work on all streams complete.
void Synchronize();

}  // namespace fake_gpu

#endif  // VRAMTRACE_TESTS_FAKE_GPU_RUNTIME_H_
