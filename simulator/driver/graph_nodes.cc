// The graph nodes that do work, which are accepted and forgotten.
#include <cuda.h>

#include "simulator/stubs.h"

// Frameworks complain of an empty graph.
CUresult cuGraphGetNodes(CUgraph /*graph*/, CUgraphNode* nodes, size_t* count) {
  if (nodes != nullptr && *count > 0) *nodes = static_cast<CUgraphNode>(fake_gpu::NewHandle());
  *count = 1;
  return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode /*node*/, CUgraphNodeType* type) {
  *type = CU_GRAPH_NODE_TYPE_KERNEL;
  return CUDA_SUCCESS;
}

FAKE_ALIAS(cuGraphGetRootNodes, cuGraphGetNodes)
FAKE_CREATES(cuGraphAddChildGraphNode)
FAKE_CREATES(cuGraphAddEmptyNode)
FAKE_CREATES(cuGraphAddKernelNode)
FAKE_CREATES(cuGraphAddMemcpyNode)
FAKE_CREATES(cuGraphAddMemsetNode)
FAKE_CREATES(cuGraphAddNode)
FAKE_SUCCEEDS(cuGraphAddDependencies)
FAKE_SUCCEEDS(cuGraphExecChildGraphNodeSetParams)
FAKE_SUCCEEDS(cuGraphExecKernelNodeSetParams)
FAKE_SUCCEEDS(cuGraphExecMemcpyNodeSetParams)
FAKE_SUCCEEDS(cuGraphExecMemsetNodeSetParams)
FAKE_SUCCEEDS(cuGraphKernelNodeSetAttribute)
