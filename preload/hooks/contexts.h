#ifndef VRAMTRACE_PRELOAD_HOOKS_CONTEXTS_H_
#define VRAMTRACE_PRELOAD_HOOKS_CONTEXTS_H_

#include <cudaTypedefs.h>

#include <cstdint>
#include <functional>
#include <tuple>

#include "preload/core/call.h"
#include "preload/core/recording.h"
#include "trace_format/write/records.h"

// Handlers for contexts. Making one takes device memory, and is the moment at which everything
// else starts; ending one frees its memory, apart from virtual memory and stream-ordered pools.
namespace vramtrace::preload {

// Says that the driver layer's live event at `address` goes when `context` does.
void NoteOwner(Recording& recording, uint64_t address, CUcontext context);

// Surrounds a call that makes a context.
class NewContext {
 public:
  NewContext(const Call& call, CUdevice device) noexcept;

  // `created` is null for the primary context.
  CUresult Settle(CUresult result, const CUcontext* created) noexcept;

 private:
  CallScope scope_;
  records::Origin origin_;
  std::function<void()> sample_afterwards_;
};

template <typename... Arguments>
CUresult OnCreateContext(const Call& call, CUresult (*real)(CUcontext*, Arguments...),
                         CUcontext* context, Arguments... arguments) {
  NewContext making(call, std::get<sizeof...(Arguments) - 1>(std::tie(arguments...)));
  return making.Settle(real(context, arguments...), context);
}

CUresult OnRetainPrimary(const Call& call, PFN_cuDevicePrimaryCtxRetain_v7000 real,
                         CUcontext* context, CUdevice device);
CUresult OnReleasePrimary(const Call& call, PFN_cuDevicePrimaryCtxRelease_v11000 real,
                          CUdevice device);
CUresult OnResetPrimary(const Call& call, PFN_cuDevicePrimaryCtxReset_v11000 real, CUdevice device);
CUresult OnDestroyContext(const Call& call, PFN_cuCtxDestroy_v4000 real, CUcontext context);

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_HOOKS_CONTEXTS_H_
