// A library that carries its own CUDA runtime, as nvcc builds by default, and takes memory with it.
#include <cuda_runtime.h>

#include <cstddef>

extern "C" int TakeWorkspace(size_t bytes) {
  void* workspace = nullptr;
  const cudaError_t result = cudaMalloc(&workspace, bytes);
  return workspace != nullptr ? 0 : result;
}
