#ifndef VRAMTRACE_PRELOAD_HOOKS_GRAPH_MEMORY_H_
#define VRAMTRACE_PRELOAD_HOOKS_GRAPH_MEMORY_H_

#include <cudaTypedefs.h>

#include "preload/hooks/driver_layer.h"

// Handlers for the memory of graphs. An allocation in a graph is only a node: the driver takes
// memory for all of them together when the graph is uploaded or launched, and keeps it until
// trimmed.
namespace vramtrace::preload {

// Until this is called, a launch costs no question to the driver.
void ExpectGraphMemory() noexcept;
bool MayHaveGraphMemory() noexcept;

void RecordGraphMemory(const records::Origin& origin) noexcept;

template <typename... Arguments>
CUresult OnAddGraphNode(const Call& /*call*/, CUresult (*real)(Arguments...),
                        Arguments... arguments) {
  ExpectGraphMemory();
  return real(arguments...);
}

template <typename... Arguments>
CUresult OnUseGraph(const Call& call, CUresult (*real)(Arguments...), Arguments... arguments) {
  const CUresult result = real(arguments...);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) Succeeded(result, OriginOf(call), 0);
  if (MayHaveGraphMemory()) RecordGraphMemory(OriginOf(call));
  return result;
}

CUresult OnTrimGraphs(const Call& call, PFN_cuDeviceGraphMemTrim_v11040 real, CUdevice device);

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_HOOKS_GRAPH_MEMORY_H_
