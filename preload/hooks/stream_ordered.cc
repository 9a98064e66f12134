#include "preload/hooks/stream_ordered.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <shared_mutex>
#include <vector>

#include "preload/core/driver_queries.h"
#include "preload/core/no_fork.h"
#include "preload/core/recording.h"
#include "preload/core/services.h"
#include "preload/hooks/graph_memory.h"
#include "preload/stacks/capture.h"

namespace vramtrace::preload {
namespace {

struct Pools {
  struct Pool {
    records::Origin origin;
    // A destroyed pool lingers until its last block is freed, and cannot be asked anything.
    bool is_destroyed = false;
    uint64_t blocks = 0;
  };
  std::vector<Pool> all;

  auto Find(uint64_t handle) {
    return std::ranges::find(all, handle, [](const Pool& pool) { return pool.origin.instance; });
  }
};

constinit std::atomic<bool> has_pools = false;

// Keeps a pool from being destroyed while another thread asks about it.
std::shared_mutex& Lifetimes() {
  static auto* mutex = new std::shared_mutex;
  return *mutex;
}

records::Origin OriginOfPool(CUmemoryPool pool, int device) {
  return PoolOrigin(proto::STREAM_ORDERED, device, reinterpret_cast<uintptr_t>(pool));
}

void ForgetIfGone(Recording& recording, std::vector<Pools::Pool>::iterator pool) {
  if (!pool->is_destroyed || pool->blocks != 0) return;
  recording.AddIfChanged(pool->origin, {.kind = proto::RESERVED});
  recording.state<Pools>().all.erase(pool);
}

void RecordBlock(const Call& call, CUdeviceptr address, size_t size, CUstream stream) {
  const driver::Pointer pointer = driver::Describe(address);
  if (pointer.memory != proto::ON_DEVICE) {
    return RecordRequest(call, OriginOf(call, pointer.memory), CUDA_SUCCESS,
                         {proto::ALLOC, address, size});
  }
  WriteDeviceMetadata(pointer.device);
  has_pools = true;
  records::Origin origin = OriginOfPool(pointer.pool, pointer.device);
  const std::optional<uint64_t> reserved = driver::ReservedBytes(pointer.pool);
  const StackId stack = CaptureStackFor(origin);
  bool has_grown = false;
  Record([&](Recording& recording) {
    Pools& pools = recording.state<Pools>();
    auto pool = pools.Find(origin.instance);
    if (pool == pools.all.end()) pool = pools.all.insert(pool, {origin});
    ++pool->blocks;
    has_grown =
        reserved && recording.AddIfChanged(origin, {proto::RESERVED, 0, *reserved, 0, stack});
    origin.stream = reinterpret_cast<uintptr_t>(stream);
    AddHookedEvent(recording, call, origin, {proto::ALLOC, address, size, 0, stack});
  });
  if (has_grown) SampleDeviceIfDue(origin.device);
}

// `pool` is null for the device's current one.
void RecordOutcome(const Call& call, CUresult result, const CUdeviceptr* address, size_t size,
                   CUmemoryPool pool, CUstream stream) {
  if (result != CUDA_SUCCESS) {
    const int device = driver::CurrentDevice().value_or(0);
    Succeeded(result, OriginOfPool(pool != nullptr ? pool : driver::CurrentPool(device), device),
              size);
  } else if (size != 0) {
    CUstream named = stream == nullptr && call.per_thread_stream ? CU_STREAM_PER_THREAD : stream;
    if (!driver::IsCapturing(named)) return RecordBlock(call, *address, size, stream);
    ExpectGraphMemory();
    WithRecorderIfStarted(
        [&](Recording& recording) { services::DisregardInCupti(recording, *address); });
  }
}

}  // namespace

CUresult OnAllocateAsync(const Call& call, PFN_cuMemAllocAsync_v11020 real, CUdeviceptr* address,
                         size_t size, CUstream stream) {
  const CUresult result = real(address, size, stream);
  RecordOutcome(call, result, address, size, nullptr, stream);
  return result;
}

CUresult OnAllocateAsync(const Call& call, PFN_cuMemAllocFromPoolAsync_v11020 real,
                         CUdeviceptr* address, size_t size, CUmemoryPool pool, CUstream stream) {
  const CUresult result = real(address, size, pool, stream);
  RecordOutcome(call, result, address, size, pool, stream);
  return result;
}

CUresult OnDestroyPool(const Call& /*call*/, PFN_cuMemPoolDestroy_v11020 real, CUmemoryPool pool) {
  const LockScope scope;
  const NoFork no_fork;
  const std::unique_lock lifetimes(Lifetimes());
  const CUresult result = real(pool);
  if (result != CUDA_SUCCESS) return result;
  RecordIfStarted([&](Recording& recording) {
    Pools& pools = recording.state<Pools>();
    const auto known = pools.Find(reinterpret_cast<uintptr_t>(pool));
    if (known == pools.all.end()) return;
    known->is_destroyed = true;
    ForgetIfGone(recording, known);
  });
  return result;
}

void EndPoolBlock(Recording& recording, Release& release, uint64_t address) {
  auto& pools = recording.state<Pools>().all;
  const auto pool = std::ranges::find_if(pools, [&](const Pools::Pool& each) {
    return recording.Find(each.origin, proto::ALLOC, address) != nullptr;
  });
  if (pool == pools.end()) return;
  release.EndBlock(recording, pool->origin, address);
  --pool->blocks;
  ForgetIfGone(recording, pool);
}

void RefreshStreamOrderedPools() noexcept {
  if (!has_pools) return;
  const LockScope scope;
  const NoFork no_fork;
  const std::shared_lock lifetimes(Lifetimes(), std::try_to_lock);
  if (!lifetimes) return;
  std::vector<Pools::Pool> pools;
  WithRecorderIfStarted([&](Recording& recording) { pools = recording.state<Pools>().all; });
  for (const Pools::Pool& pool : pools) {
    if (pool.is_destroyed) continue;
    const auto reserved =
        driver::ReservedBytes(reinterpret_cast<CUmemoryPool>(pool.origin.instance));
    if (!reserved) continue;
    RecordIfStarted([&](Recording& recording) {
      recording.AddIfChanged(pool.origin, {.kind = proto::RESERVED, .size = *reserved});
    });
  }
}

}  // namespace vramtrace::preload
