// A pluggable allocator that can give back its physical memory while PyTorch keeps the tensors, as
// vLLM's sleep mode does.
#include <cuda.h>

#include <cstddef>
#include <map>

namespace {

struct Range {
  size_t size = 0;
  bool is_mapped = false;
};

auto& Ranges() {
  static auto& ranges = *new std::map<CUdeviceptr, Range>;
  return ranges;
}

void Map(CUdeviceptr address, Range& range) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  CUmemGenericAllocationHandle handle = 0;
  range.is_mapped = cuMemCreate(&handle, range.size, &properties, 0) == CUDA_SUCCESS &&
                    cuMemMap(address, range.size, 0, handle, 0) == CUDA_SUCCESS;
  if (range.is_mapped) cuMemRelease(handle);
}

void Unmap(CUdeviceptr address, Range& range) {
  if (range.is_mapped) cuMemUnmap(address, range.size);
  range.is_mapped = false;
}

}  // namespace

extern "C" {

void* Allocate(size_t size, int /*device*/, void* /*stream*/) {
  CUdeviceptr address = 0;
  cuMemAddressReserve(&address, size, 0, 0, 0);
  Map(address, Ranges()[address] = {size});
  return reinterpret_cast<void*>(address);
}

void Free(void* pointer, size_t /*size*/, int /*device*/, void* /*stream*/) {
  const auto address = reinterpret_cast<CUdeviceptr>(pointer);
  Unmap(address, Ranges().extract(address).mapped());
}

void Sleep() {
  for (auto& [address, range] : Ranges()) Unmap(address, range);
}

void Wake() {
  for (auto& [address, range] : Ranges()) Map(address, range);
}
}
