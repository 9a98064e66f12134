#include "cupti/matching.h"

#include <tsl/robin_set.h>

#include <atomic>
#include <optional>
#include <utility>

#include "preload/core/services.h"

namespace vramtrace::preload::cupti {
namespace {

constinit std::atomic<bool> is_matching = false;

template <typename Value>
using ByWord = tsl::robin_map<uint64_t, Value, WordHash>;

// How many records are still to come for each address.
class Expected {
 public:
  void Add(uint64_t address) { ++counts_[address]; }
  bool Has(uint64_t address) const { return counts_.contains(address); }
  bool Take(uint64_t address) {
    if (!Has(address)) return false;
    if (--counts_[address] == 0) counts_.erase(address);
    return true;
  }

 private:
  ByWord<uint64_t> counts_;
};

struct Matching {
  Expected allocations;
  Expected releases;
  tsl::robin_set<uint64_t, WordHash> disregarded;
  ByWord<records::Origin> added;    // Live blocks that came from records.
  ByWord<uint64_t> early_releases;  // The times of those that overtook their allocation.
  ByWord<bool> pool_is_hooked;      // By the address that CUPTI knows a pool by.
};

std::optional<proto::Memory> MemoryOf(CUpti_ActivityMemoryKind kind) {
  switch (kind) {
    case CUPTI_ACTIVITY_MEMORY_KIND_DEVICE:
    case CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC:
      return proto::ON_DEVICE;
    case CUPTI_ACTIVITY_MEMORY_KIND_MANAGED:
    case CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC:
      return proto::MANAGED;
    case CUPTI_ACTIVITY_MEMORY_KIND_PINNED:
      return proto::PINNED_HOST;
    default:
      return std::nullopt;  // An array's record does not have the handle that the hooks know.
  }
}

bool IsInLocalPool(const CUpti_ActivityMemory4& record) {
  return record.memoryPoolConfig.memoryPoolType == CUPTI_ACTIVITY_MEMORY_POOL_TYPE_LOCAL;
}

records::Origin OriginOfPool(uint32_t device, uint64_t address) {
  return PoolOrigin(proto::STREAM_ORDERED, static_cast<int>(device), address);
}

// The hooks ask the driver for the size of a pool that they have seen, so it leaves our care.
void NoteHookedPool(Recording& recording, const CUpti_ActivityMemory4& record) {
  const uint64_t pool = record.memoryPoolConfig.address;
  ByWord<bool>& is_hooked = recording.state<Matching>().pool_is_hooked;
  if (is_hooked.contains(pool) && !is_hooked[pool]) {
    recording.AddIfChanged(OriginOfPool(record.deviceId, pool), {.kind = proto::RESERVED});
  }
  is_hooked[pool] = true;
}

std::optional<records::Origin> OriginOfUnhooked(Recording& recording,
                                                const CUpti_ActivityMemory4& record,
                                                proto::Memory memory) {
  const auto& pool = record.memoryPoolConfig;
  if (record.isAsync == 0 && pool.memoryPoolType == CUPTI_ACTIVITY_MEMORY_POOL_TYPE_INVALID) {
    const bool is_static = record.memoryKind == CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC ||
                           record.memoryKind == CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC;
    return records::Origin{.layer = proto::DRIVER,
                           .api = is_static ? kStaticMemoryApi : kCuptiApi,
                           .device = static_cast<int>(record.deviceId),
                           .memory = memory};
  }
  // A graph's allocations are already counted as a whole.
  if (!IsInLocalPool(record) || memory != proto::ON_DEVICE || services::MayHaveGraphMemory() ||
      recording.state<Matching>().pool_is_hooked[pool.address]) {
    return std::nullopt;
  }
  const records::Origin origin = OriginOfPool(record.deviceId, pool.address);
  recording.AddIfChanged(origin, {.kind = proto::RESERVED, .size = pool.pool.size});
  return origin;
}

void AddAllocation(Recording& recording, const CUpti_ActivityMemory4& record, proto::Memory memory,
                   StackId caller) {
  Matching& matching = recording.state<Matching>();
  const uint64_t address = record.address;
  if (matching.allocations.Take(address)) {
    if (IsInLocalPool(record)) NoteHookedPool(recording, record);
    return;
  }
  if (const auto release = matching.early_releases.find(address);
      release != matching.early_releases.end()) {
    const bool is_over = release->second >= record.timestamp;
    matching.early_releases.erase(release);
    if (is_over) return;
  }
  if (recording.live().Find(proto::DRIVER, proto::ALLOC, address) != nullptr) return;
  if (const auto origin = OriginOfUnhooked(recording, record, memory)) {
    matching.added[address] = *origin;
    const bool is_plain =
        origin->layer == proto::DRIVER && record.memoryKind == CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    const uint64_t rounding = is_plain ? DriverBytesFor(record.bytes) - record.bytes : 0;
    recording.Add(*origin, {proto::ALLOC, address, record.bytes, rounding, caller});
  }
}

void AddRelease(Recording& recording, const CUpti_ActivityMemory4& record) {
  Matching& matching = recording.state<Matching>();
  const uint64_t address = record.address;
  // If an allocation's record is still to come, what is live there is newer than this.
  if (matching.releases.Take(address) || matching.allocations.Has(address)) return;
  if (const auto added = matching.added.find(address); added != matching.added.end()) {
    recording.Add(added->second, {proto::FREE, address});
    matching.added.erase(added);
  } else if (const Event* live = recording.live().Find(proto::DRIVER, proto::ALLOC, address)) {
    recording.Add({.layer = proto::DRIVER,
                   .api = kCuptiApi,
                   .device = live->device,
                   .memory = static_cast<proto::Memory>(live->memory)},
                  {proto::FREE, address});
  } else {
    matching.early_releases[address] = record.timestamp;
  }
}

// Later versions of these two records only add fields.
void AddMemoryRecord(Recording& recording, const CUpti_ActivityMemory4& record, StackId caller) {
  const std::optional<proto::Memory> memory = MemoryOf(record.memoryKind);
  if (!memory || record.address == 0 ||
      recording.state<Matching>().disregarded.contains(record.address)) {
    return;
  }
  if (record.memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION) {
    AddAllocation(recording, record, *memory, caller);
  } else if (record.memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE) {
    AddRelease(recording, record);
  }
}

void AddPoolRecord(Recording& recording, const CUpti_ActivityMemoryPool3& record) {
  const ByWord<bool>& is_hooked = recording.state<Matching>().pool_is_hooked;
  if (!is_hooked.contains(record.address) || is_hooked.at(record.address)) return;
  const bool is_gone =
      record.memoryPoolOperationType == CUPTI_ACTIVITY_MEMORY_POOL_OPERATION_TYPE_DESTROYED;
  recording.AddIfChanged(OriginOfPool(record.deviceId, record.address),
                         {.kind = proto::RESERVED, .size = is_gone ? 0 : record.size});
}

}  // namespace

void StartMatching() noexcept { is_matching = true; }
void StopMatching() noexcept { is_matching = false; }

void NoteHooked(Recording& recording, const records::Origin& origin,
                const Observation& observation) {
  if (!is_matching) return;
  Matching& matching = recording.state<Matching>();
  const uint64_t address = observation.address;
  if (observation.kind == proto::FREE) {
    matching.releases.Add(address);
    matching.added.erase(address);
  } else if (observation.kind == proto::ALLOC && origin.memory != proto::IMPORTED) {
    // What records put at this address is over, or is this very call, whose record came first.
    bool is_matched = false;
    if (const auto added = matching.added.find(address); added != matching.added.end()) {
      const Event* live = recording.Find(added->second, proto::ALLOC, address);
      is_matched = live != nullptr && live->size == observation.size;
      recording.Add(added->second, {proto::FREE, address});
      matching.added.erase(added);
    }
    if (!is_matched) matching.allocations.Add(address);
  } else if (Persists(observation.kind)) {
    Disregard(recording, address);
  }
}

void Disregard(Recording& recording, uint64_t address) {
  if (is_matching) recording.state<Matching>().disregarded.insert(address);
}

const void* CallerOf(const CUpti_Activity& record) {
  if (record.kind != CUPTI_ACTIVITY_KIND_MEMORY2) return nullptr;
  return reinterpret_cast<const void*>(reinterpret_cast<const CUpti_ActivityMemory4&>(record).PC);
}

void AddRecord(Recording& recording, const CUpti_Activity& record, StackId caller) {
  if (record.kind == CUPTI_ACTIVITY_KIND_MEMORY2) {
    AddMemoryRecord(recording, reinterpret_cast<const CUpti_ActivityMemory4&>(record), caller);
  } else if (record.kind == CUPTI_ACTIVITY_KIND_MEMORY_POOL) {
    AddPoolRecord(recording, reinterpret_cast<const CUpti_ActivityMemoryPool3&>(record));
  }
}

}  // namespace vramtrace::preload::cupti
