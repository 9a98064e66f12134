// The entry points for which the null stream is the calling thread's own. For a function that has
// none here, the resolver gives the usual one.
#include "simulator/driver/state.h"
#include "simulator/stubs.h"

using fake_gpu::PerThread;

FAKE_EXPORT(cuMemAllocAsync_ptsz, CUdeviceptr* address, size_t size, CUstream stream) {
  return cuMemAllocAsync(address, size, PerThread(stream));
}

FAKE_EXPORT(cuMemAllocFromPoolAsync_ptsz, CUdeviceptr* address, size_t size, CUmemoryPool pool,
            CUstream stream) {
  return cuMemAllocFromPoolAsync(address, size, pool, PerThread(stream));
}

FAKE_EXPORT(cuMemFreeAsync_ptsz, CUdeviceptr address, CUstream stream) {
  return cuMemFreeAsync(address, PerThread(stream));
}

FAKE_EXPORT(cuStreamBeginCapture_ptsz, CUstream stream) {
  return cuStreamBeginCapture(PerThread(stream), CU_STREAM_CAPTURE_MODE_GLOBAL);
}

FAKE_EXPORT(cuStreamBeginCapture_v2_ptsz, CUstream stream, CUstreamCaptureMode mode) {
  return cuStreamBeginCapture(PerThread(stream), mode);
}

FAKE_EXPORT(cuStreamEndCapture_ptsz, CUstream stream, CUgraph* graph) {
  return cuStreamEndCapture(PerThread(stream), graph);
}

FAKE_EXPORT(cuStreamIsCapturing_ptsz, CUstream stream, CUstreamCaptureStatus* status) {
  return cuStreamIsCapturing(PerThread(stream), status);
}

FAKE_EXPORT(cuStreamQuery_ptsz, CUstream stream) { return cuStreamQuery(PerThread(stream)); }

FAKE_EXPORT(cuStreamSynchronize_ptsz, CUstream stream) {
  return cuStreamSynchronize(PerThread(stream));
}

FAKE_ALIAS(cuEventRecord_ptsz, cuEventRecord)
FAKE_ALIAS(cuGraphLaunch_ptsz, cuGraphLaunch)
FAKE_ALIAS(cuGraphUpload_ptsz, cuGraphUpload)
FAKE_ALIAS(cuLaunchCooperativeKernel_ptsz, cuLaunchCooperativeKernel)
FAKE_ALIAS(cuLaunchKernel_ptsz, cuLaunchKernel)
FAKE_ALIAS(cuLaunchKernelEx_ptsz, cuLaunchKernelEx)
FAKE_ALIAS(cuStreamGetCtx_ptsz, cuStreamGetCtx)
FAKE_ALIAS(cuStreamGetDevice_ptsz, cuStreamGetDevice)
FAKE_ALIAS(cuStreamWaitEvent_ptsz, cuStreamWaitEvent)
