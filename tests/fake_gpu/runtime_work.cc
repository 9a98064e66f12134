// The runtime's streams, events, graphs and kernels. No work is ever done.
#include <cuda_runtime_api.h>

#include <atomic>
#include <cstdint>

#include "tests/fake_gpu/runtime.h"
#include "tests/fake_gpu/stubs.h"

namespace {

std::atomic<uint64_t> synchronizations = 0;
std::atomic<uint64_t> captures = 0;
std::atomic<cudaStream_t> capturing = nullptr;

// An event takes a few queries to complete, so that frees really wait on streams.
struct Event {
  uint64_t recorded_at = 0;
  int queries_left = 0;
};

struct Launch {
  uint3 grid{};
  uint3 block{};
  size_t shared_bytes = 0;
  void* stream = nullptr;
};
thread_local Launch configured;

}  // namespace

void fake_gpu::Synchronize() { ++synchronizations; }

#define FAKE_SYNCHRONIZES(symbol) \
  FAKE_EXPORT(symbol, void) {     \
    fake_gpu::Synchronize();      \
    return cudaSuccess;           \
  }
FAKE_SYNCHRONIZES(cudaDeviceSynchronize)
FAKE_SYNCHRONIZES(cudaEventSynchronize)
FAKE_SYNCHRONIZES(cudaStreamSynchronize)

FAKE_CREATES(cudaStreamCreate)
FAKE_CREATES(cudaStreamCreateWithFlags)
FAKE_CREATES(cudaStreamCreateWithPriority)
FAKE_SUCCEEDS(cudaStreamDestroy)
FAKE_SUCCEEDS(cudaStreamQuery)
FAKE_SUCCEEDS(cudaStreamWaitEvent)

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  *least = 0;
  *greatest = -5;
  return cudaSuccess;
}

cudaError_t cudaStreamGetPriority(cudaStream_t /*stream*/, int* priority) {
  *priority = 0;
  return cudaSuccess;
}

FAKE_EXPORT(cudaEventCreate, Event** event) {
  *event = new Event;
  return cudaSuccess;
}
FAKE_EXPORT(cudaEventCreateWithFlags, Event** event) { return Fake_cudaEventCreate(event); }

FAKE_EXPORT(cudaEventDestroy, Event* event) {
  delete event;
  return cudaSuccess;
}

FAKE_EXPORT(cudaEventRecord, Event* event) {
  *event = {synchronizations, 3};
  return cudaSuccess;
}
FAKE_EXPORT(cudaEventRecordWithFlags, Event* event) { return Fake_cudaEventRecord(event); }

FAKE_EXPORT(cudaEventQuery, Event* event) {
  if (event->recorded_at != synchronizations || event->queries_left == 0) return cudaSuccess;
  --event->queries_left;
  return cudaErrorNotReady;
}

FAKE_EXPORT(cudaEventElapsedTime, float* milliseconds) {
  *milliseconds = 1;
  return cudaSuccess;
}

FAKE_EXPORT(cudaStreamBeginCapture, cudaStream_t stream) {
  capturing = stream;
  ++captures;
  return cudaSuccess;
}

FAKE_EXPORT(cudaStreamEndCapture, cudaStream_t /*stream*/, void** graph) {
  capturing = nullptr;
  *graph = fake_gpu::NewHandle();
  return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  const bool active = stream != nullptr && stream == capturing;
  *status = active ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

FAKE_EXPORT(cudaStreamGetCaptureInfo, cudaStream_t stream, cudaStreamCaptureStatus* status,
            uint64_t* id) {
  if (id != nullptr) *id = captures;
  return cudaStreamIsCapturing(stream, status);
}
FAKE_EXPORT(cudaStreamGetCaptureInfo_v2, cudaStream_t stream, cudaStreamCaptureStatus* status,
            uint64_t* id) {
  return Fake_cudaStreamGetCaptureInfo(stream, status, id);
}

FAKE_EXPORT(cudaGraphGetNodes, void* /*graph*/, void* /*nodes*/, size_t* count) {
  *count = 1;
  return cudaSuccess;
}

FAKE_CREATES(cudaGraphInstantiate)
FAKE_CREATES(cudaGraphInstantiateWithFlags)
FAKE_SUCCEEDS(cudaGraphDestroy)
FAKE_SUCCEEDS(cudaGraphExecDestroy)
FAKE_SUCCEEDS(cudaGraphLaunch)
FAKE_SUCCEEDS(cudaThreadExchangeStreamCaptureMode)

#define FAKE_LAUNCHES(symbol)    \
  FAKE_EXPORT(symbol, void) {    \
    fake_gpu::DriverInContext(); \
    return cudaSuccess;          \
  }

// What nvcc's generated code calls; see crt/host_runtime.h.
// NOLINTBEGIN(bugprone-reserved-identifier)
FAKE_EXPORT(__cudaPushCallConfiguration, dim3 grid, dim3 block, size_t shared_bytes, void* stream) {
  configured = {grid, block, shared_bytes, stream};
  return cudaSuccess;
}

FAKE_EXPORT(__cudaPopCallConfiguration, dim3* grid, dim3* block, size_t* shared_bytes,
            void** stream) {
  *grid = configured.grid;
  *block = configured.block;
  *shared_bytes = configured.shared_bytes;
  *stream = configured.stream;
  return cudaSuccess;
}

extern "C" void** __cudaRegisterFatBinary(void* /*binary*/) {
  static void* handle = nullptr;
  return &handle;
}

FAKE_CREATES(__cudaGetKernel)
FAKE_SUCCEEDS(__cudaInitModule)
FAKE_LAUNCHES(__cudaLaunchKernel)
FAKE_SUCCEEDS(__cudaRegisterFatBinaryEnd)
FAKE_SUCCEEDS(__cudaRegisterFunction)
FAKE_SUCCEEDS(__cudaRegisterVar)
FAKE_SUCCEEDS(__cudaUnregisterFatBinary)
// NOLINTEND(bugprone-reserved-identifier)
FAKE_SUCCEEDS(cudaFuncSetAttribute)
FAKE_LAUNCHES(cudaLaunchKernel)
FAKE_LAUNCHES(cudaLaunchKernelExC)

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* /*function*/) {
  attributes->sharedSizeBytes = attributes->constSizeBytes = attributes->localSizeBytes = 0;
  attributes->maxThreadsPerBlock = 1024;
  attributes->numRegs = 32;
  attributes->ptxVersion = attributes->binaryVersion = 80;
  attributes->maxDynamicSharedSizeBytes = 163 << 10;
  return cudaSuccess;
}

FAKE_EXPORT(cudaOccupancyMaxActiveBlocksPerMultiprocessor, int* blocks) {
  *blocks = 2;
  return cudaSuccess;
}
FAKE_EXPORT(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, int* blocks) {
  return Fake_cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks);
}
