// Streams and events. Work is done as soon as it is queued.
#include <map>

#include "simulator/driver/state.h"
#include "simulator/stubs.h"

// An event takes a few queries to complete, so that frees really wait on streams.
struct CUevent_st {
  uint64_t recorded_at = 0;
  int queries_left = 0;
  uint64_t capture_id = 0;
};

namespace fake_gpu {
namespace {

uint64_t synchronizations = 0;

auto& Owners() {
  static auto& owners = *new std::map<CUstream, Context*>;
  return owners;
}

// `check` says whether the captures allow it.
template <typename Check>
CUresult Synchronize(Check check) {
  const Lock lock;
  if (const CUresult error = check()) return error;
  CompleteAllWork();
  ShrinkPoolsToThresholds();
  return CUDA_SUCCESS;
}

}  // namespace

void CompleteAllWork() { ++synchronizations; }

CUresult GetContextOf(CUstream stream, Context*& context) {
  const auto owner = Owners().find(stream);
  if (owner == Owners().end()) return GetCurrent(context);
  context = owner->second;
  return context->active ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

}  // namespace fake_gpu

using namespace fake_gpu;

CUresult cuCtxSynchronize() { return Synchronize(CheckNothingIsCaptured); }
CUresult cuCtxSynchronize_v2(CUcontext /*context*/) { return cuCtxSynchronize(); }

CUresult cuEventSynchronize(CUevent event) {
  return Synchronize([=] { return CheckCapturesAllowWaiting(event ? event->capture_id : 0); });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return Synchronize([=] { return CheckCapturesAllowWaiting(CaptureIdOf(stream)); });
}

CUresult cuStreamQuery(CUstream stream) {
  const Lock lock;
  return CheckCapturesAllowWaiting(CaptureIdOf(stream));
}

CUresult cuStreamCreate(CUstream* stream, unsigned /*flags*/) {
  const Lock lock;
  Context* context = nullptr;
  if (const CUresult error = GetCurrent(context)) return error;
  *stream = static_cast<CUstream>(NewHandle());
  Owners()[*stream] = context;
  return CUDA_SUCCESS;
}
FAKE_ALIAS(cuStreamCreateWithPriority, cuStreamCreate)

CUresult cuStreamDestroy(CUstream stream) {
  const Lock lock;
  return Owners().erase(stream) != 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* handle) {
  const Lock lock;
  Context* context = nullptr;
  const CUresult result = GetContextOf(stream, context);
  *handle = reinterpret_cast<CUcontext>(context);
  return result;
}

CUresult cuStreamGetCtx_v2(CUstream stream, CUcontext* handle, CUgreenCtx* green) {
  if (green != nullptr) *green = nullptr;
  return cuStreamGetCtx(stream, handle);
}

CUresult cuStreamGetDevice(CUstream stream, CUdevice* device) {
  CUcontext context = nullptr;
  if (const CUresult error = cuStreamGetCtx(stream, &context)) return error;
  return cuCtxGetDevice_v2(device, context);
}

CUresult cuStreamGetId(CUstream stream, unsigned long long* id) {
  *id = reinterpret_cast<uintptr_t>(stream);
  return CUDA_SUCCESS;
}

CUresult cuStreamGetPriority(CUstream /*stream*/, int* priority) {
  *priority = 0;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  if (least != nullptr) *least = 0;
  if (greatest != nullptr) *greatest = -5;
  return CUDA_SUCCESS;
}

CUresult cuLaunchHostFunc(CUstream /*stream*/, CUhostFn function, void* data) {
  function(data);
  return CUDA_SUCCESS;
}

CUresult cuStreamAddCallback(CUstream stream, CUstreamCallback callback, void* data,
                             unsigned /*flags*/) {
  callback(stream, CUDA_SUCCESS, data);
  return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned /*flags*/) {
  const Lock lock;
  if (event != nullptr) JoinCapture(stream, event->capture_id);
  return CUDA_SUCCESS;
}

FAKE_SUCCEEDS(cuStreamWriteValue32)
FAKE_ALIAS(cuStreamWriteValue32, cuStreamWriteValue32_v2)

CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) {
  *event = new CUevent_st;
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  delete event;
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  const Lock lock;
  *event = {synchronizations, 3, CaptureIdOf(stream)};
  return CUDA_SUCCESS;
}
FAKE_ALIAS(cuEventRecordWithFlags, cuEventRecord)

CUresult cuEventQuery(CUevent event) {
  const Lock lock;
  if (const CUresult error = CheckCapturesAllowWaiting(event->capture_id)) return error;
  if (event->recorded_at != synchronizations || event->queries_left == 0) return CUDA_SUCCESS;
  --event->queries_left;
  return CUDA_ERROR_NOT_READY;
}

FAKE_ANSWERS(cuEventElapsedTime, 1.0F)
FAKE_ALIAS(cuEventElapsedTime, cuEventElapsedTime_v2)
