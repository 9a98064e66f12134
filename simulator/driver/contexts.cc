// Contexts. Their records are never freed, so that a stale handle gives an error.
#include <array>

#include "simulator/card.h"
#include "simulator/driver/state.h"
#include "simulator/settings.h"
#include "simulator/stubs.h"

namespace fake_gpu {
namespace {

std::array<Context, kMaxDevices> primaries;
uint32_t last_id = 0;

// Has no destructor, since a thread's destructors may still call the driver.
struct Stack {
  std::array<Context*, 64> entries;
  size_t depth;
  Context* Top() const { return depth == 0 ? nullptr : entries[depth - 1]; }
};
thread_local Stack stack;

Context* FromHandle(CUcontext handle) { return reinterpret_cast<Context*>(handle); }
CUcontext HandleOf(Context* context) { return reinterpret_cast<CUcontext>(context); }

CUresult Activate(Context& context, int device) {
  const uint64_t bytes = NumberSetting("FAKE_GPU_CONTEXT_BYTES", 0);
  if (!card::Take(CardOf(device), bytes)) return CUDA_ERROR_OUT_OF_MEMORY;
  card::CountContexts(CardOf(device), 1);
  context.device = device;
  context.id = ++last_id;
  context.active = true;
  context.has_launched = false;
  context.own_bytes = bytes;
  return CUDA_SUCCESS;
}

void Deactivate(Context& context) {
  if (!context.active) return;
  FreeBlocksOf(&context);
  card::Give(CardOf(context.device), context.own_bytes);
  card::CountContexts(CardOf(context.device), -1);
  context.active = false;
}

// A null handle means the current context.
CUresult Get(CUcontext handle, Context*& context) {
  context = handle != nullptr ? FromHandle(handle) : stack.Top();
  if (context == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  return context->active ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

}  // namespace

CUresult GetCurrent(Context*& context) { return Get(nullptr, context); }

}  // namespace fake_gpu

using namespace fake_gpu;

CUresult cuCtxCreate(CUcontext* handle, CUctxCreateParams* /*parameters*/, unsigned flags,
                     CUdevice device) {
  if (!IsDevice(device)) return CUDA_ERROR_INVALID_DEVICE;
  const Lock lock;
  Context context{.flags = flags};
  if (const CUresult error = Activate(context, device)) return error;
  *handle = HandleOf(new Context(context));
  return cuCtxPushCurrent(*handle);
}

FAKE_EXPORT(cuCtxCreate_v2, CUcontext* handle, unsigned flags, CUdevice device) {
  return cuCtxCreate(handle, nullptr, flags, device);
}

FAKE_EXPORT(cuCtxCreate_v3, CUcontext* handle, void* /*affinities*/, int /*count*/, unsigned flags,
            CUdevice device) {
  return cuCtxCreate(handle, nullptr, flags, device);
}

CUresult cuCtxDestroy(CUcontext handle) {
  if (handle == nullptr) return CUDA_ERROR_INVALID_VALUE;
  const Lock lock;
  Context* context = FromHandle(handle);
  if (!context->active || context == &primaries[context->device]) return CUDA_ERROR_INVALID_CONTEXT;
  Deactivate(*context);
  if (stack.Top() == context) --stack.depth;
  return CUDA_SUCCESS;
}
FAKE_ALIAS(cuCtxDestroy, cuCtxDestroy_v2)

CUresult cuDevicePrimaryCtxRetain(CUcontext* handle, CUdevice device) {
  if (!IsDevice(device)) return CUDA_ERROR_INVALID_DEVICE;
  const Lock lock;
  Context& context = primaries[device];
  if (!context.active) {
    if (const CUresult error = Activate(context, device)) return error;
  }
  ++context.references;
  *handle = HandleOf(&context);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  if (!IsDevice(device)) return CUDA_ERROR_INVALID_DEVICE;
  const Lock lock;
  Context& context = primaries[device];
  if (context.references == 0) return CUDA_ERROR_INVALID_CONTEXT;
  if (--context.references == 0) Deactivate(context);
  return CUDA_SUCCESS;
}
FAKE_ALIAS(cuDevicePrimaryCtxRelease, cuDevicePrimaryCtxRelease_v2)

// The references stay, and the next retain revives the context.
CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  if (!IsDevice(device)) return CUDA_ERROR_INVALID_DEVICE;
  const Lock lock;
  Deactivate(primaries[device]);
  return CUDA_SUCCESS;
}
FAKE_ALIAS(cuDevicePrimaryCtxReset, cuDevicePrimaryCtxReset_v2)

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  if (!IsDevice(device)) return CUDA_ERROR_INVALID_DEVICE;
  const Lock lock;
  *flags = primaries[device].flags;
  *active = primaries[device].active ? 1 : 0;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxSetFlags(CUdevice device, unsigned flags) {
  if (!IsDevice(device)) return CUDA_ERROR_INVALID_DEVICE;
  const Lock lock;
  primaries[device].flags = flags;
  return CUDA_SUCCESS;
}
FAKE_ALIAS(cuDevicePrimaryCtxSetFlags, cuDevicePrimaryCtxSetFlags_v2)

CUresult cuCtxPushCurrent(CUcontext handle) {
  if (handle == nullptr || stack.depth == stack.entries.size()) return CUDA_ERROR_INVALID_VALUE;
  stack.entries[stack.depth++] = FromHandle(handle);
  return CUDA_SUCCESS;
}
FAKE_ALIAS(cuCtxPushCurrent, cuCtxPushCurrent_v2)

CUresult cuCtxPopCurrent(CUcontext* handle) {
  if (stack.depth == 0) return CUDA_ERROR_INVALID_CONTEXT;
  if (handle != nullptr) *handle = HandleOf(stack.Top());
  --stack.depth;
  return CUDA_SUCCESS;
}
FAKE_ALIAS(cuCtxPopCurrent, cuCtxPopCurrent_v2)

CUresult cuCtxSetCurrent(CUcontext handle) {
  if (stack.depth > 0) --stack.depth;
  return handle == nullptr ? CUDA_SUCCESS : cuCtxPushCurrent(handle);
}

CUresult cuCtxGetCurrent(CUcontext* handle) {
  *handle = HandleOf(stack.Top());
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice_v2(CUdevice* device, CUcontext handle) {
  const Lock lock;
  Context* context = nullptr;
  if (const CUresult error = Get(handle, context)) return error;
  *device = context->device;
  return CUDA_SUCCESS;
}
CUresult cuCtxGetDevice(CUdevice* device) { return cuCtxGetDevice_v2(device, nullptr); }

CUresult cuCtxGetId(CUcontext handle, unsigned long long* id) {
  const Lock lock;
  Context* context = nullptr;
  if (const CUresult error = Get(handle, context)) return error;
  *id = context->id;
  return CUDA_SUCCESS;
}

FAKE_ANSWERS(cuCtxGetLimit, size_t{1024})
FAKE_SUCCEEDS(cuCtxSetLimit)
