#ifndef VRAMTRACE_PRELOAD_HOOKS_ARRAYS_H_
#define VRAMTRACE_PRELOAD_HOOKS_ARRAYS_H_

#include <cuda.h>

#include <cstdint>

#include "preload/core/recorder.h"
#include "preload/hooks/driver_layer.h"

// Handlers for texture arrays. They have a handle and no address.
namespace vramtrace::preload {

// The bytes of the texels. The driver's padding is not known, and counts as unattributed.
uint64_t ArrayBytes(const CUDA_ARRAY3D_DESCRIPTOR& array, unsigned levels = 1);
uint64_t ArrayBytes(const CUDA_ARRAY_DESCRIPTOR& array);

template <typename Real, typename Array, typename Descriptor, typename... Levels>
CUresult OnCreateArray(const Call& call, Real real, Array* array, const Descriptor* descriptor,
                       Levels... levels) {
  const CUresult result = real(array, descriptor, levels...);
  if (descriptor == nullptr) return result;
  const uintptr_t handle = result == CUDA_SUCCESS ? reinterpret_cast<uintptr_t>(*array) : 0;
  RecordRequest(call, OriginOf(call), result,
                {proto::HANDLE_CREATE, handle, ArrayBytes(*descriptor, levels...)});
  return result;
}

template <typename Real, typename Array>
CUresult OnDestroyArray(const Call& call, Real real, Array array) {
  Release release(call);
  RecordIfStarted([&](Recording& recording) {
    release.End(recording, proto::HANDLE_DESTROY, reinterpret_cast<uintptr_t>(array));
  });
  return release.Settle(real(array));
}

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_HOOKS_ARRAYS_H_
