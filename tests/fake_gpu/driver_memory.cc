// The driver's memory calls. Device memory is address space that can be neither read nor written.
#include <cuda.h>
#include <sys/mman.h>

#include <cstdlib>
#include <map>
#include <mutex>

#include "tests/fake_gpu/card.h"
#include "tests/fake_gpu/settings.h"

namespace {

namespace card = fake_gpu::card;

constexpr uint64_t kPage = uint64_t{2} << 20;
constexpr uint64_t kArena = uint64_t{1} << 43;

uint64_t WholePages(uint64_t size) { return (size + kPage - 1) / kPage * kPage; }

struct Physical {
  int device;  // Negative for host memory.
  uint64_t size;
  int uses = 1;
};

struct Mapped {
  uint64_t size;
  CUmemGenericAllocationHandle handle;
};

struct Memory {
  Memory() {
    void* arena = mmap(nullptr, kArena + kPage, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (arena == MAP_FAILED) std::abort();
    base = WholePages(reinterpret_cast<uintptr_t>(arena));
  }

  // First fit, so that addresses are reused as they are on a real device. Zero if none is left.
  CUdeviceptr Reserve(uint64_t size) {
    CUdeviceptr address = base;
    for (const auto& [start, length] : ranges) {
      if (start - address >= size) break;
      address = start + length;
    }
    if (size > base + kArena - address) return 0;
    ranges[address] = size;
    return address;
  }

  void DropUse(CUmemGenericAllocationHandle handle) {
    Physical& physical = handles.at(handle);
    if (--physical.uses > 0) return;
    if (physical.device >= 0) card::Give(physical.device, physical.size);
    handles.erase(handle);
  }

  std::mutex mutex;
  CUdeviceptr base;
  std::map<CUdeviceptr, uint64_t> ranges;
  std::map<CUdeviceptr, int> plain;  // To the device.
  std::map<CUmemGenericAllocationHandle, Physical> handles;
  std::map<CUdeviceptr, Mapped> mappings;
  CUmemGenericAllocationHandle next_handle = 1;
};

// Never destroyed, since programs free memory while they exit.
Memory& TheMemory() {
  static auto* memory = new Memory;
  return *memory;
}

template <typename Action>
CUresult Locked(Action action) {
  const std::lock_guard lock(TheMemory().mutex);
  return action(TheMemory());
}

}  // namespace

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  CUdevice device = 0;
  if (const CUresult result = cuCtxGetDevice(&device)) return result;
  if (size == 0) return CUDA_ERROR_INVALID_VALUE;
  return Locked([&](Memory& memory) {
    if (size > fake_gpu::Capacity() || !card::Take(device, WholePages(size))) {
      return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *address = memory.Reserve(WholePages(size));
    memory.plain[*address] = device;
    return CUDA_SUCCESS;
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return Locked([&](Memory& memory) {
    const auto block = memory.plain.extract(address);
    if (!block) return address == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    card::Give(block.mapped(), memory.ranges.extract(address).mapped());
    return CUDA_SUCCESS;
  });
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  CUdevice device = 0;
  if (const CUresult result = cuCtxGetDevice(&device)) return result;
  return Locked([&](Memory& /*memory*/) {
    *free = card::FreeBytes(device);
    *total = fake_gpu::Capacity();
    return CUDA_SUCCESS;
  });
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  if (attribute != CU_POINTER_ATTRIBUTE_MEMORY_TYPE) return CUDA_ERROR_NOT_SUPPORTED;
  if (address - TheMemory().base >= kArena) return CUDA_ERROR_INVALID_VALUE;
  *static_cast<CUmemorytype*>(value) = CU_MEMORYTYPE_DEVICE;
  return CUDA_SUCCESS;
}

CUresult cuMemGetAllocationGranularity(size_t* granularity,
                                       const CUmemAllocationProp* /*properties*/,
                                       CUmemAllocationGranularity_flags /*option*/) {
  *granularity = kPage;
  return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t size, size_t /*alignment*/,
                             CUdeviceptr /*hint*/, unsigned long long /*flags*/) {
  return Locked([&](Memory& memory) {
    *address = memory.Reserve(WholePages(size));
    return *address != 0 ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
  });
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t /*size*/) {
  return Locked([&](Memory& memory) {
    return memory.ranges.erase(address) != 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
  });
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t size,
                     const CUmemAllocationProp* properties, unsigned long long /*flags*/) {
  const CUmemLocation& location = properties->location;
  const int device = location.type == CU_MEM_LOCATION_TYPE_DEVICE ? location.id : -1;
  if (size == 0 || size % kPage != 0 || device >= fake_gpu::DeviceCount())
    return CUDA_ERROR_INVALID_VALUE;
  return Locked([&](Memory& memory) {
    if (device >= 0 && !card::Take(device, size)) return CUDA_ERROR_OUT_OF_MEMORY;
    *handle = memory.next_handle++;
    memory.handles[*handle] = {device, size};
    return CUDA_SUCCESS;
  });
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle* handle, void* address) {
  return Locked([&](Memory& memory) {
    const auto mapping = memory.mappings.find(reinterpret_cast<CUdeviceptr>(address));
    if (mapping == memory.mappings.end()) return CUDA_ERROR_INVALID_VALUE;
    *handle = mapping->second.handle;
    ++memory.handles.at(*handle).uses;
    return CUDA_SUCCESS;
  });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return Locked([&](Memory& memory) {
    if (!memory.handles.contains(handle)) return CUDA_ERROR_INVALID_VALUE;
    memory.DropUse(handle);
    return CUDA_SUCCESS;
  });
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t /*offset*/,
                  CUmemGenericAllocationHandle handle, unsigned long long /*flags*/) {
  return Locked([&](Memory& memory) {
    if (!memory.handles.contains(handle) || memory.mappings.contains(address))
      return CUDA_ERROR_INVALID_VALUE;
    ++memory.handles.at(handle).uses;
    memory.mappings[address] = {size, handle};
    return CUDA_SUCCESS;
  });
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size) {
  return Locked([&](Memory& memory) {
    // The range must be made of whole mappings.
    CUdeviceptr end = address;
    while (end < address + size && memory.mappings.contains(end)) end += memory.mappings[end].size;
    if (end != address + size) return CUDA_ERROR_INVALID_VALUE;
    while (address < end) {
      const Mapped mapped = memory.mappings.extract(address).mapped();
      memory.DropUse(mapped.handle);
      address += mapped.size;
    }
    return CUDA_SUCCESS;
  });
}
