// Physical memory by handle, and its mappings.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "simulator/card.h"
#include "simulator/driver/state.h"
#include "simulator/stubs.h"

using namespace fake_gpu;

namespace {

using Handle = CUmemGenericAllocationHandle;

struct Physical {
  CUmemAllocationProp properties;
  uint64_t size;
  int card;  // Negative for host memory.
  bool imported = false;
  int uses = 1;
};

struct VirtualMemory {
  std::map<Handle, Physical> handles;
  std::map<CUdeviceptr, Handle> mappings;
  Handle last_handle = 0;
};

VirtualMemory& State() {
  static auto& state = *new VirtualMemory;
  return state;
}

Physical* Find(Handle handle) {
  const auto found = State().handles.find(handle);
  return found == State().handles.end() ? nullptr : &found->second;
}

Handle Add(const Physical& physical) {
  State().handles.emplace(++State().last_handle, physical);
  return State().last_handle;
}

}  // namespace

FAKE_ANSWERS(cuMemGetAllocationGranularity, size_t{kPage})
FAKE_SUCCEEDS(cuMemSetAccess)

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t size, size_t alignment,
                             CUdeviceptr /*hint*/, unsigned long long /*flags*/) {
  const Lock lock;
  *address = ReserveAddresses(size, std::max(alignment, kPage));
  return *address != 0 ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t /*size*/) {
  const Lock lock;
  return ReleaseAddresses(address) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemCreate(Handle* handle, size_t size, const CUmemAllocationProp* properties,
                     unsigned long long /*flags*/) {
  const CUmemLocation& location = properties->location;
  const bool on_device = location.type == CU_MEM_LOCATION_TYPE_DEVICE;
  if (size == 0 || size % kPage != 0 || (on_device && !IsDevice(location.id))) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  const Lock lock;
  if (on_device && !card::Take(CardOf(location.id), size)) return CUDA_ERROR_OUT_OF_MEMORY;
  *handle = Add({*properties, size, on_device ? CardOf(location.id) : -1});
  return CUDA_SUCCESS;
}

CUresult cuMemRetainAllocationHandle(Handle* handle, void* address) {
  const Lock lock;
  const Block* block = BlockAround(reinterpret_cast<CUdeviceptr>(address));
  if (block == nullptr || block->kind != Kind::kMapping) return CUDA_ERROR_INVALID_VALUE;
  *handle = State().mappings.at(block->address);
  ++Find(*handle)->uses;
  return CUDA_SUCCESS;
}

CUresult cuMemRelease(Handle handle) {
  const Lock lock;
  Physical* physical = Find(handle);
  if (physical == nullptr) return CUDA_ERROR_INVALID_VALUE;
  if (--physical->uses > 0) return CUDA_SUCCESS;
  if (physical->card >= 0 && !physical->imported) card::Give(physical->card, physical->size);
  State().handles.erase(handle);
  return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t /*offset*/, Handle handle,
                  unsigned long long /*flags*/) {
  const Lock lock;
  Physical* physical = Find(handle);
  if (physical == nullptr || size == 0 || OverlapsBlock(address, size)) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  ++physical->uses;
  State().mappings[address] = handle;
  AddBlock({Kind::kMapping, address, size, physical->properties.location.id});
  return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size) {
  const Lock lock;
  // The range must be made of whole mappings.
  CUdeviceptr end = address;
  while (end < address + size && State().mappings.contains(end)) end += BlockAt(end)->size;
  if (end != address + size) return CUDA_ERROR_INVALID_VALUE;
  while (address < end) {
    const Block block = *BlockAt(address);
    FreeBlock(block);
    cuMemRelease(State().mappings.extract(address).mapped());
    address += block.size;
  }
  return CUDA_SUCCESS;
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp* properties, Handle handle) {
  const Lock lock;
  const Physical* physical = Find(handle);
  if (physical == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *properties = physical->properties;
  return CUDA_SUCCESS;
}

// The descriptor is a file that holds the record.
CUresult cuMemExportToShareableHandle(void* shareable, Handle handle,
                                      CUmemAllocationHandleType type,
                                      unsigned long long /*flags*/) {
  if (type != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) return CUDA_ERROR_NOT_SUPPORTED;
  const Lock lock;
  const Physical* physical = Find(handle);
  if (physical == nullptr || (physical->properties.requestedHandleTypes & type) == 0) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  const int file = memfd_create("fake-gpu-handle", MFD_CLOEXEC);
  if (file < 0 || write(file, physical, sizeof *physical) < 0) return CUDA_ERROR_OPERATING_SYSTEM;
  *static_cast<int*>(shareable) = file;
  return CUDA_SUCCESS;
}

CUresult cuMemImportFromShareableHandle(Handle* handle, void* shareable,
                                        CUmemAllocationHandleType type) {
  if (type != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) return CUDA_ERROR_NOT_SUPPORTED;
  Physical exported{};
  const auto file = static_cast<int>(reinterpret_cast<intptr_t>(shareable));
  if (pread(file, &exported, sizeof exported, 0) != sizeof exported)
    return CUDA_ERROR_INVALID_VALUE;
  // The exporter may number its devices differently.
  for (int device = 0; IsDevice(device); ++device) {
    if (CardOf(device) == exported.card) exported.properties.location.id = device;
  }
  const Lock lock;
  *handle = Add({exported.properties, exported.size, exported.card, true});
  return CUDA_SUCCESS;
}
