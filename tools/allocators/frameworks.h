#ifndef VRAMTRACE_TOOLS_ALLOCATORS_FRAMEWORKS_H_
#define VRAMTRACE_TOOLS_ALLOCATORS_FRAMEWORKS_H_

#include <cstdint>
#include <utility>

#include "trace_format/read/catalog.h"

namespace vramtrace {

// The `api` of the pool events that open such a trace with what was there before its history. They
// come by address, at time 0, and are no requests.
inline constexpr const char* kStartingStateApi = "starting state";

// What the tools know of a kind of pool. PyTorch's finer rules are in torch_settings.h.
struct FrameworkFacts {
  uint64_t alignment;
  bool keeps_streams_apart;
};

const FrameworkFacts& FactsOf(proto::Framework framework);

// Whether such a pool gives empty segments back before it refuses a request.
bool ReleasesSegments(proto::Framework framework, uint64_t segments, bool has_limit);

// True too if the trace does not name the version.
bool IsAtLeast(const Catalog& catalog, proto::Framework framework, std::pair<int, int> version);

// Whether TensorFlow took this limit from the `available` bytes, with no word from the job.
bool IsTensorFlowsOwnLimit(uint64_t limit, uint64_t available, uint32_t compute_major);

// What TensorFlow leaves free when it sizes its pool by itself, as gpu_device.cc has it.
uint64_t TensorFlowsReserve(uint64_t available, uint32_t compute_major);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ALLOCATORS_FRAMEWORKS_H_
