// Takes 6 MiB with a driver function that it got from its own, static, runtime.
#include <cudaTypedefs.h>
#include <cuda_runtime.h>

int main() {
  void* function = nullptr;
  CUdeviceptr address = 0;
  if (cudaFree(nullptr) || cudaGetDriverEntryPointByVersion("cuMemAlloc", &function, 12000, 0)) {
    return 2;
  }
  return reinterpret_cast<PFN_cuMemAlloc_v3020>(function)(&address, 6 << 20);
}
