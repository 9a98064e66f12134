// The runtime's streams, events and graphs, which are the driver's.
#include "simulator/runtime/driver.h"

using namespace fake_gpu;

cudaError_t cudaStreamCreate(cudaStream_t* stream) { return cudaStreamCreateWithFlags(stream, 0); }
FORWARDS(cudaDeviceGetStreamPriorityRange, cuCtxGetStreamPriorityRange, 5050)
FORWARDS(cudaDeviceSynchronize, cuCtxSynchronize, 2000)
FORWARDS(cudaLaunchHostFunc, cuLaunchHostFunc, 10000)
FORWARDS(cudaStreamAddCallback, cuStreamAddCallback, 5000)
FORWARDS(cudaStreamCreateWithFlags, cuStreamCreate, 2000)
FORWARDS(cudaStreamCreateWithPriority, cuStreamCreateWithPriority, 5050)
FORWARDS(cudaStreamDestroy, cuStreamDestroy, 4000)
FORWARDS(cudaStreamGetDevice, cuStreamGetDevice, 12080)
FORWARDS(cudaStreamGetId, cuStreamGetId, 12000)
FORWARDS(cudaStreamGetPriority, cuStreamGetPriority, 5050)
FORWARDS_ON_STREAM(cudaStreamQuery, cuStreamQuery, 2000, kPublic)
FORWARDS_ON_STREAM(cudaStreamSynchronize, cuStreamSynchronize, 2000, kPublic)
FORWARDS_ON_STREAM(cudaStreamWaitEvent, cuStreamWaitEvent, 3020, kPublic)

cudaError_t cudaEventCreate(cudaEvent_t* event) { return cudaEventCreateWithFlags(event, 0); }
FORWARDS(cudaEventCreateWithFlags, cuEventCreate, 2000)
FORWARDS(cudaEventRecordWithFlags, cuEventRecordWithFlags, 11010)
FORWARDS_ON_STREAM(cudaEventRecord, cuEventRecord, 2000, kPublic)
FORWARDS_WITHOUT_CONTEXT(cudaEventDestroy, cuEventDestroy, 4000)
FORWARDS_WITHOUT_CONTEXT(cudaEventElapsedTime, cuEventElapsedTime, 2000)
FORWARDS_WITHOUT_CONTEXT(cudaEventQuery, cuEventQuery, 2000)
FORWARDS_WITHOUT_CONTEXT(cudaEventSynchronize, cuEventSynchronize, 2000)

FORWARDS_ON_STREAM(cudaStreamBeginCapture, cuStreamBeginCapture, 10010, kPublic)
FORWARDS_ON_STREAM(cudaStreamEndCapture, cuStreamEndCapture, 10000, kPublic)
FORWARDS_ON_STREAM(cudaStreamIsCapturing, cuStreamIsCapturing, 10000, kPublic)
FORWARDS(cudaStreamGetCaptureInfo_v2, cuStreamGetCaptureInfo, 11030)
FORWARDS_WITHOUT_CONTEXT(cudaThreadExchangeStreamCaptureMode, cuThreadExchangeStreamCaptureMode,
                         10010)

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t* graph,
                                     const cudaGraphNode_t** dependencies,
                                     const cudaGraphEdgeData** edges, size_t* count) {
  return InContext(DRIVER(cuStreamGetCaptureInfo, 12030), stream,
                   reinterpret_cast<CUstreamCaptureStatus*>(status),
                   reinterpret_cast<cuuint64_t*>(id), graph, dependencies,
                   reinterpret_cast<const CUgraphEdgeData**>(edges), count);
}

FORWARDS(cudaGraphDestroy, cuGraphDestroy, 10000)
FORWARDS(cudaGraphExecDestroy, cuGraphExecDestroy, 10000)
FORWARDS(cudaGraphGetNodes, cuGraphGetNodes, 10000)
FORWARDS(cudaGraphInstantiate, cuGraphInstantiateWithFlags, 11040)
FORWARDS(cudaGraphInstantiateWithFlags, cuGraphInstantiateWithFlags, 11040)
FORWARDS_ON_STREAM(cudaGraphLaunch, cuGraphLaunch, 10000, kPublic)
FORWARDS_ON_STREAM(cudaGraphUpload, cuGraphUpload, 11010, kPublic)
FORWARDS_WITHOUT_CONTEXT(cudaDeviceGetGraphMemAttribute, cuDeviceGetGraphMemAttribute, 11040)
FORWARDS_WITHOUT_CONTEXT(cudaDeviceGraphMemTrim, cuDeviceGraphMemTrim, 11040)
FORWARDS_WITHOUT_CONTEXT(cudaDeviceSetGraphMemAttribute, cuDeviceSetGraphMemAttribute, 11040)
