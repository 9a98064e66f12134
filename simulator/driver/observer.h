#ifndef VRAMTRACE_SIMULATOR_DRIVER_OBSERVER_H_
#define VRAMTRACE_SIMULATOR_DRIVER_OBSERVER_H_

#include <cstdint>

// How the fake driver tells the fake CUPTI what happens to memory.
namespace fake_gpu {

enum class Kind : uint8_t {
  kPlain,
  kManaged,
  kArray,
  kModule,
  kPinned,
  kRegistered,
  kPooled,
  kGraph,
  kMapping,
  kImported,
};

struct PoolState {
  uint64_t address = 0;
  int device = 0;
  uint64_t reserved = 0;
  uint64_t used = 0;
  uint64_t release_threshold = 0;
};

struct MemoryChange {
  bool allocated;
  Kind kind;
  uint64_t address;
  uint64_t size;
  int device;
  uint32_t context_id;
  const PoolState* pool;
};

enum class PoolChange : uint8_t { kCreated, kTrimmed, kDestroyed };

// Called with the driver's lock held.
struct Observer {
  void (*on_memory)(const MemoryChange& change);
  void (*on_pool)(PoolChange change, const PoolState& pool, uint64_t bytes_to_keep);
};

void SetObserver(const Observer* observer);

}  // namespace fake_gpu

#endif  // VRAMTRACE_SIMULATOR_DRIVER_OBSERVER_H_
