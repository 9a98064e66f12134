// A CUDA C++ program that keeps 3 MiB, frees 5 MiB, and then asks for twice the device.
#include <cuda_runtime.h>

#include <cstddef>

__global__ void Fill(float* values) { values[threadIdx.x] = 1; }

int main() {
  constexpr size_t kMiB = 1 << 20;
  float* kept = nullptr;
  void* scratch = nullptr;
  size_t free = 0;
  size_t total = 0;
  if (cudaMalloc(&kept, 3 * kMiB) || cudaMalloc(&scratch, 5 * kMiB)) return 2;
  Fill<<<1, 32>>>(kept);
  if (cudaFree(scratch) || cudaMemGetInfo(&free, &total)) return 2;
  return cudaMalloc(&scratch, 2 * total) == cudaErrorMemoryAllocation ? 1 : 2;
}
