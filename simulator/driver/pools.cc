// Stream-ordered pools. They never fragment, as if the driver remapped their pages at will.
#include <algorithm>
#include <array>
#include <list>

#include "simulator/card.h"
#include "simulator/driver/state.h"
#include "simulator/settings.h"
#include "simulator/stubs.h"

namespace fake_gpu {
namespace {

std::array<Pool*, kMaxDevices> default_pools;
std::array<Pool*, kMaxDevices> chosen_pools;

std::list<Pool>& Pools() {
  static auto& pools = *new std::list<Pool>;
  return pools;
}

CUmemoryPool HandleOf(Pool* pool) { return reinterpret_cast<CUmemoryPool>(pool); }

Pool* Find(CUmemoryPool handle) {
  for (Pool& pool : Pools()) {
    if (HandleOf(&pool) == handle && !pool.destroyed) return &pool;
  }
  return nullptr;
}

Pool* NewPool(int device) {
  Pool& pool = Pools().emplace_back();
  pool.device = device;
  pool.address = ReserveAddresses(kPage);
  ReportPool(PoolChange::kCreated, pool);
  return &pool;
}

Pool* DefaultPool(int device) {
  if (default_pools[device] == nullptr) default_pools[device] = NewPool(device);
  return default_pools[device];
}

Pool* CurrentPool(int device) {
  return chosen_pools[device] != nullptr ? chosen_pools[device] : DefaultPool(device);
}

void Shrink(Pool& pool, uint64_t bytes_to_keep) {
  if (bytes_to_keep >= pool.reserved) return;
  const uint64_t kept = RoundUp(std::max(bytes_to_keep, pool.used), kPoolStep);
  if (kept == pool.reserved) return;
  card::Give(CardOf(pool.device), pool.reserved - kept);
  pool.reserved = kept;
  ReportPool(PoolChange::kTrimmed, pool, bytes_to_keep);
}

CUresult Allocate(CUdeviceptr* address, uint64_t size, Pool& pool, CUstream stream) {
  *address = 0;
  if (size == 0) return CUDA_SUCCESS;
  if (Graph* graph = GraphCapturedFrom(stream)) {
    return AddAllocationNode(*graph, pool.device, size, address);
  }
  if (size > Capacity()) return CUDA_ERROR_OUT_OF_MEMORY;
  const uint64_t needed = RoundUp(pool.used + size, kPoolStep);
  if (needed > pool.reserved) {
    if ((pool.max_size != 0 && needed > RoundUp(pool.max_size, kPoolStep)) ||
        !card::Take(CardOf(pool.device), needed - pool.reserved)) {
      return CUDA_ERROR_OUT_OF_MEMORY;
    }
    pool.reserved = needed;
  }
  pool.used += size;
  pool.reserved_high = std::max(pool.reserved_high, pool.reserved);
  pool.used_high = std::max(pool.used_high, pool.used);
  *address = ReserveAddresses(size, 512);
  AddBlock({Kind::kPooled, *address, size, pool.device, nullptr, 0, &pool});
  return CUDA_SUCCESS;
}

uint64_t* CounterOf(Pool& pool, CUmemPool_attribute attribute) {
  switch (attribute) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD:
      return &pool.release_threshold;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT:
      return &pool.reserved;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
      return &pool.reserved_high;
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT:
      return &pool.used;
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH:
      return &pool.used_high;
    default:
      return nullptr;
  }
}

bool IsReusePolicy(CUmemPool_attribute attribute) {
  return attribute == CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES ||
         attribute == CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC ||
         attribute == CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES;
}

}  // namespace

// A destroyed pool lasts until its last allocation is freed.
void DropPoolIfFinished(Pool* pool) {
  if (!pool->destroyed || pool->used != 0) return;
  card::Give(CardOf(pool->device), pool->reserved);
  pool->reserved = 0;
  ReportPool(PoolChange::kDestroyed, *pool);
  ReleaseAddresses(pool->address);
  Pools().remove_if([pool](const Pool& each) { return &each == pool; });
}

void ShrinkPoolsToThresholds() {
  for (Pool& pool : Pools()) Shrink(pool, pool.release_threshold);
}

}  // namespace fake_gpu

using namespace fake_gpu;

CUresult cuMemAllocAsync(CUdeviceptr* address, size_t size, CUstream stream) {
  const Lock lock;
  Context* context = nullptr;
  if (const CUresult error = GetContextOf(stream, context)) return error;
  return Allocate(address, size, *CurrentPool(context->device), stream);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, size_t size, CUmemoryPool handle,
                                 CUstream stream) {
  const Lock lock;
  Pool* pool = Find(handle);
  return pool == nullptr ? CUDA_ERROR_INVALID_VALUE : Allocate(address, size, *pool, stream);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  if (address == 0) return CUDA_SUCCESS;
  const Lock lock;
  if (Graph* graph = GraphCapturedFrom(stream)) return AddFreeNode(*graph, address);
  for (const Kind kind : {Kind::kPooled, Kind::kGraph, Kind::kPlain}) {
    if (FreeBlockOfKind(kind, address) == CUDA_SUCCESS) return CUDA_SUCCESS;
  }
  return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemPoolCreate(CUmemoryPool* handle, const CUmemPoolProps* properties) {
  if (properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE ||
      properties->allocType != CU_MEM_ALLOCATION_TYPE_PINNED) {
    return CUDA_ERROR_NOT_SUPPORTED;
  }
  if (!IsDevice(properties->location.id)) return CUDA_ERROR_INVALID_VALUE;
  const Lock lock;
  if (const CUresult error = CheckCapturesAllowUnsafeCall()) return error;
  Pool* pool = NewPool(properties->location.id);
  pool->max_size = properties->maxSize;
  *handle = HandleOf(pool);
  return CUDA_SUCCESS;
}

CUresult cuMemPoolDestroy(CUmemoryPool handle) {
  const Lock lock;
  if (const CUresult error = CheckCapturesAllowUnsafeCall()) return error;
  Pool* pool = Find(handle);
  if (pool == nullptr || pool == default_pools[pool->device]) return CUDA_ERROR_INVALID_VALUE;
  if (chosen_pools[pool->device] == pool) chosen_pools[pool->device] = nullptr;
  pool->destroyed = true;
  DropPoolIfFinished(pool);
  return CUDA_SUCCESS;
}

CUresult cuMemPoolTrimTo(CUmemoryPool handle, size_t bytes_to_keep) {
  const Lock lock;
  if (const CUresult error = CheckCapturesAllowUnsafeCall()) return error;
  Pool* pool = Find(handle);
  if (pool == nullptr) return CUDA_ERROR_INVALID_VALUE;
  Shrink(*pool, bytes_to_keep);
  return CUDA_SUCCESS;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void* value) {
  const Lock lock;
  if (const CUresult error = CheckCapturesAllowUnsafeCall()) return error;
  Pool* pool = Find(handle);
  if (pool == nullptr) return CUDA_ERROR_INVALID_VALUE;
  if (IsReusePolicy(attribute)) {
    *static_cast<int*>(value) = 1;
    return CUDA_SUCCESS;
  }
  const uint64_t* counter = CounterOf(*pool, attribute);
  if (counter == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *static_cast<uint64_t*>(value) = *counter;
  return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void* value) {
  const Lock lock;
  if (const CUresult error = CheckCapturesAllowUnsafeCall()) return error;
  Pool* pool = Find(handle);
  if (pool == nullptr) return CUDA_ERROR_INVALID_VALUE;
  if (IsReusePolicy(attribute)) return CUDA_SUCCESS;
  const uint64_t number = *static_cast<uint64_t*>(value);
  if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) {
    pool->release_threshold = number;
  } else if (attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH && number == 0) {
    pool->reserved_high = pool->reserved;
  } else if (attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH && number == 0) {
    pool->used_high = pool->used;
  } else {
    return CUDA_ERROR_INVALID_VALUE;
  }
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* handle, CUdevice device) {
  if (!IsDevice(device)) return CUDA_ERROR_INVALID_DEVICE;
  const Lock lock;
  *handle = HandleOf(DefaultPool(device));
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetMemPool(CUmemoryPool* handle, CUdevice device) {
  if (!IsDevice(device)) return CUDA_ERROR_INVALID_VALUE;
  const Lock lock;
  *handle = HandleOf(CurrentPool(device));
  return CUDA_SUCCESS;
}

CUresult cuDeviceSetMemPool(CUdevice device, CUmemoryPool handle) {
  const Lock lock;
  Pool* pool = Find(handle);
  if (pool == nullptr || pool->device != device) return CUDA_ERROR_INVALID_VALUE;
  chosen_pools[device] = pool;
  return CUDA_SUCCESS;
}

FAKE_SUCCEEDS(cuMemPoolSetAccess)
