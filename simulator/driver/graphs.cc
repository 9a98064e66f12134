// Graphs, of which only the allocation and free nodes are kept, and the memory that they share.
#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "simulator/card.h"
#include "simulator/driver/state.h"
#include "simulator/settings.h"
#include "simulator/stubs.h"

namespace fake_gpu {

struct Graph {
  struct Node {
    bool allocates;
    Block block;
  };
  std::vector<Node> nodes;
  bool frees_on_launch = false;
};

namespace {

struct GraphMemory {
  uint64_t live = 0;
  uint64_t used = 0;  // The most that any graph has needed since the last trim.
  uint64_t reserved = 0;
  uint64_t used_high = 0;
  uint64_t reserved_high = 0;
};
std::array<GraphMemory, kMaxDevices> memories;

// Every allocation node's block. Its address is never reused, since any graph may free it.
auto& Planned() {
  static auto& planned = *new std::map<CUdeviceptr, Block>;
  return planned;
}

Graph& FromHandle(void* handle) { return *static_cast<Graph*>(handle); }

// For each device, the most that will be live while the graph runs.
std::map<int, uint64_t> PeaksOf(const Graph& graph) {
  std::map<int, uint64_t> peaks;
  std::map<CUdeviceptr, bool> changed;
  auto after = memories;
  for (const auto& [allocates, block] : graph.nodes) {
    bool& is_live = changed.emplace(block.address, BlockAt(block.address) != nullptr).first->second;
    uint64_t& live = after[block.device].live;
    if (is_live != allocates) live = allocates ? live + block.size : live - block.size;
    is_live = allocates;
    peaks[block.device] = std::max(peaks[block.device], live);
  }
  return peaks;
}

CUresult Upload(const Graph& graph) {
  for (const auto& [device, peak] : PeaksOf(graph)) {
    GraphMemory& memory = memories[device];
    const uint64_t needed = std::max(memory.reserved, RoundUp(peak, kPoolStep));
    if (!card::Take(CardOf(device), needed - memory.reserved)) return CUDA_ERROR_OUT_OF_MEMORY;
    memory.reserved = needed;
    memory.used = std::max(memory.used, peak);
    memory.reserved_high = std::max(memory.reserved_high, memory.reserved);
    memory.used_high = std::max(memory.used_high, memory.used);
  }
  return CUDA_SUCCESS;
}

}  // namespace

Graph* NewGraph() { return new Graph; }

CUresult AddAllocationNode(Graph& graph, int device, uint64_t size, CUdeviceptr* address) {
  *address = ReserveAddresses(size, 512);
  if (*address == 0) return CUDA_ERROR_OUT_OF_MEMORY;
  const Block block{Kind::kGraph, *address, size, device};
  Planned().emplace(*address, block);
  graph.nodes.push_back({true, block});
  return CUDA_SUCCESS;
}

CUresult AddFreeNode(Graph& graph, CUdeviceptr address) {
  const auto found = Planned().find(address);
  if (found == Planned().end()) return CUDA_ERROR_INVALID_VALUE;
  graph.nodes.push_back({false, found->second});
  return CUDA_SUCCESS;
}

void ReturnToGraphMemory(const Block& block) { memories[block.device].live -= block.size; }

}  // namespace fake_gpu

using namespace fake_gpu;

CUresult cuGraphCreate(CUgraph* graph, unsigned /*flags*/) {
  *graph = reinterpret_cast<CUgraph>(NewGraph());
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
  delete reinterpret_cast<Graph*>(graph);
  return CUDA_SUCCESS;
}
FAKE_ALIAS(cuGraphExecDestroy, cuGraphDestroy)

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph,
                                     unsigned long long flags) {
  *executable = reinterpret_cast<CUgraphExec>(new Graph{
      FromHandle(graph).nodes, (flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH) != 0});
  return CUDA_SUCCESS;
}

CUresult cuGraphUpload(CUgraphExec executable, CUstream /*stream*/) {
  const Lock lock;
  return Upload(FromHandle(executable));
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  const Lock lock;
  const Graph& graph = FromHandle(executable);
  for (const auto& [allocates, block] : graph.nodes) {
    if (!allocates || BlockAt(block.address) == nullptr) continue;
    if (!graph.frees_on_launch) return CUDA_ERROR_INVALID_VALUE;
    FreeBlock(block);
  }
  if (const CUresult error = PrepareLaunch(stream)) return error;
  if (const CUresult error = Upload(graph)) return error;
  for (const auto& [allocates, block] : graph.nodes) {
    if (allocates) {
      memories[block.device].live += block.size;
      AddBlock(block);
    } else {
      FreeBlockOfKind(Kind::kGraph, block.address);
    }
  }
  return CUDA_SUCCESS;
}

CUresult cuDeviceGraphMemTrim(CUdevice device) {
  if (!IsDevice(device)) return CUDA_ERROR_INVALID_DEVICE;
  const Lock lock;
  GraphMemory& memory = memories[device];
  const uint64_t kept = RoundUp(memory.live, kPoolStep);
  card::Give(CardOf(device), memory.reserved - kept);
  memory.reserved = kept;
  memory.used = memory.live;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute,
                                      void* value) {
  if (!IsDevice(device)) return CUDA_ERROR_INVALID_DEVICE;
  const Lock lock;
  const GraphMemory& memory = memories[device];
  // In the order of CUgraphMem_attribute.
  const std::array values{memory.used, memory.used_high, memory.reserved, memory.reserved_high};
  if (static_cast<size_t>(attribute) >= values.size()) return CUDA_ERROR_INVALID_VALUE;
  *static_cast<uint64_t*>(value) = values[attribute];
  return CUDA_SUCCESS;
}

CUresult cuDeviceSetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute,
                                      void* /*zero*/) {
  if (!IsDevice(device)) return CUDA_ERROR_INVALID_DEVICE;
  const Lock lock;
  GraphMemory& memory = memories[device];
  if (attribute == CU_GRAPH_MEM_ATTR_USED_MEM_HIGH) {
    memory.used_high = memory.used;
  } else if (attribute == CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH) {
    memory.reserved_high = memory.reserved;
  } else {
    return CUDA_ERROR_INVALID_VALUE;
  }
  return CUDA_SUCCESS;
}
