// Stream capture.
#include <pthread.h>

#include <map>
#include <set>
#include <utility>

#include "simulator/driver/state.h"
#include "simulator/stubs.h"

namespace fake_gpu {
namespace {

struct Capture {
  uint64_t id;
  Graph* graph;
  CUstream origin;
  std::set<CUstream> streams;
  CUstreamCaptureMode mode;
  pthread_t thread;
  bool invalidated = false;
};

uint64_t last_id = 0;
thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

auto& Captures() {
  static auto& captures = *new std::map<uint64_t, Capture>;
  return captures;
}

// Tells the threads' default streams apart.
CUstream Identify(CUstream stream) {
  return stream == CU_STREAM_PER_THREAD ? reinterpret_cast<CUstream>(&thread_mode) : stream;
}

Capture* CaptureOf(CUstream stream) {
  for (auto& [id, capture] : Captures()) {
    if (capture.streams.contains(Identify(stream))) return &capture;
  }
  return nullptr;
}

bool ForbidsUnsafeCall(const Capture& capture) {
  if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return false;
  if (capture.thread == pthread_self()) return capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED;
  return capture.mode == CU_STREAM_CAPTURE_MODE_GLOBAL && thread_mode == capture.mode;
}

}  // namespace

Graph* GraphCapturedFrom(CUstream stream) {
  const Capture* capture = CaptureOf(stream);
  return capture != nullptr ? capture->graph : nullptr;
}

uint64_t CaptureIdOf(CUstream stream) {
  const Capture* capture = CaptureOf(stream);
  return capture != nullptr ? capture->id : 0;
}

void JoinCapture(CUstream stream, uint64_t id) {
  const auto found = Captures().find(id);
  if (found != Captures().end() && stream != nullptr)
    found->second.streams.insert(Identify(stream));
}

CUresult CheckCapturesAllowUnsafeCall() {
  CUresult result = CUDA_SUCCESS;
  for (auto& [id, capture] : Captures()) {
    if (!ForbidsUnsafeCall(capture)) continue;
    capture.invalidated = true;
    result = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  }
  return result;
}

CUresult CheckCapturesAllowWaiting(uint64_t capture_id) {
  const auto found = Captures().find(capture_id);
  if (found == Captures().end()) return CheckCapturesAllowUnsafeCall();
  found->second.invalidated = true;
  return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

CUresult CheckNothingIsCaptured() {
  for (auto& [id, capture] : Captures()) capture.invalidated = true;
  return Captures().empty() ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

}  // namespace fake_gpu

using namespace fake_gpu;

CUresult cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph,
                                     const CUgraphNode* /*dependencies*/,
                                     const CUgraphEdgeData* /*edges*/, size_t /*count*/,
                                     CUstreamCaptureMode mode) {
  if (stream == nullptr || stream == CU_STREAM_LEGACY) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  const Lock lock;
  if (CaptureOf(stream) != nullptr) return CUDA_ERROR_ILLEGAL_STATE;
  const uint64_t id = ++last_id;
  Graph* target = graph != nullptr ? reinterpret_cast<Graph*>(graph) : NewGraph();
  Captures()[id] = {id, target, Identify(stream), {Identify(stream)}, mode, pthread_self()};
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  return cuStreamBeginCaptureToGraph(stream, nullptr, nullptr, nullptr, 0, mode);
}

FAKE_EXPORT(cuStreamBeginCapture, CUstream stream) {
  return cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  const Lock lock;
  const Capture* found = CaptureOf(stream);
  if (found == nullptr) return CUDA_ERROR_ILLEGAL_STATE;
  if (found->origin != Identify(stream)) return CUDA_ERROR_STREAM_CAPTURE_UNMATCHED;
  const Capture capture = std::move(Captures().extract(found->id).mapped());
  if (graph != nullptr) {
    *graph = capture.invalidated ? nullptr : reinterpret_cast<CUgraph>(capture.graph);
  }
  return capture.invalidated ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  const Lock lock;
  *status = CU_STREAM_CAPTURE_STATUS_NONE;
  if (const Capture* capture = CaptureOf(stream)) {
    *status = capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                   : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  }
  return CUDA_SUCCESS;
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id,
                                CUgraph* graph, const CUgraphNode** dependencies,
                                const CUgraphEdgeData** edges, size_t* count) {
  const Lock lock;
  if (id != nullptr) *id = CaptureIdOf(stream);
  if (graph != nullptr) *graph = reinterpret_cast<CUgraph>(GraphCapturedFrom(stream));
  if (dependencies != nullptr) *dependencies = nullptr;
  if (edges != nullptr) *edges = nullptr;
  if (count != nullptr) *count = 0;
  return cuStreamIsCapturing(stream, status);
}

FAKE_EXPORT(cuStreamGetCaptureInfo_v2, CUstream stream, CUstreamCaptureStatus* status,
            cuuint64_t* id, CUgraph* graph, const CUgraphNode** dependencies, size_t* count) {
  return cuStreamGetCaptureInfo_v3(stream, status, id, graph, dependencies, nullptr, count);
}

FAKE_EXPORT(cuStreamGetCaptureInfo, CUstream stream, CUstreamCaptureStatus* status,
            cuuint64_t* id) {
  return cuStreamGetCaptureInfo_v3(stream, status, id, nullptr, nullptr, nullptr, nullptr);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  std::swap(*mode, thread_mode);
  return CUDA_SUCCESS;
}
