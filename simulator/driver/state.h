#ifndef VRAMTRACE_SIMULATOR_DRIVER_STATE_H_
#define VRAMTRACE_SIMULATOR_DRIVER_STATE_H_

#include <cuda.h>

#include <cstdint>
#include <mutex>

#include "simulator/driver/observer.h"

// What the parts of the fake driver share. All that follows Lock needs one to be held. Their state
// is never destroyed, since programs free memory while they exit.
#pragma GCC visibility push(hidden)
namespace fake_gpu {

inline constexpr uint64_t kPage = uint64_t{2} << 20;
// Pools and graphs take the card's memory in such steps.
inline constexpr uint64_t kPoolStep = uint64_t{32} << 20;

inline uint64_t RoundUp(uint64_t size, uint64_t step) { return (size + step - 1) / step * step; }

// A device is a CUDA ordinal.
bool IsDevice(int device);
int CardOf(int device);
bool IsDeviceAddress(CUdeviceptr address);

class Lock {
 public:
  Lock() : guard_(Mutex()) {}

 private:
  static std::recursive_mutex& Mutex() {
    static std::recursive_mutex mutex;
    return mutex;
  }
  std::lock_guard<std::recursive_mutex> guard_;
};

// Contexts.
struct Context {
  int device = 0;
  uint32_t id = 0;
  bool active = false;
  bool has_launched = false;
  int references = 0;
  unsigned flags = 0;
  uint64_t own_bytes = 0;
};
CUresult GetCurrent(Context*& context);

// Address space. First fit, so that addresses are reused as on a real device. Zero if none is left.
CUdeviceptr ReserveAddresses(uint64_t size, uint64_t alignment = kPage);
bool ReleaseAddresses(CUdeviceptr address);

// Blocks: everything that has an address.
struct Pool;
struct Block {
  Kind kind;
  CUdeviceptr address = 0;
  uint64_t size = 0;
  int device = 0;
  Context* context = nullptr;  // Whose end frees it.
  uint64_t card_bytes = 0;
  Pool* pool = nullptr;
};
void AddBlock(const Block& block);
// Finds the block an address and whole pages of the card.
CUresult AddBlockOnCard(Block block, CUdeviceptr* address);
const Block* BlockAt(CUdeviceptr address);
const Block* BlockAround(CUdeviceptr address);
bool OverlapsBlock(CUdeviceptr address, uint64_t size);
void FreeBlock(Block block);
CUresult FreeBlockOfKind(Kind kind, CUdeviceptr address);
void FreeBlocksOf(const Context* context);
uint64_t PinnedBytes();
void ReportPool(PoolChange change, const PoolState& pool, uint64_t bytes_to_keep = 0);

// Pools.
struct Pool : PoolState {
  uint64_t max_size = 0;
  uint64_t reserved_high = 0;
  uint64_t used_high = 0;
  bool destroyed = false;
};
void DropPoolIfFinished(Pool* pool);
void ShrinkPoolsToThresholds();

// Streams.
CUresult GetContextOf(CUstream stream, Context*& context);
void CompleteAllWork();
inline CUstream PerThread(CUstream stream) {
  return stream == nullptr ? CU_STREAM_PER_THREAD : stream;
}

// Stream capture. A capture's id is never zero.
struct Graph;
Graph* GraphCapturedFrom(CUstream stream);
uint64_t CaptureIdOf(CUstream stream);
void JoinCapture(CUstream stream, uint64_t id);
// Fails, and spoils the captures, where their modes forbid this thread a call that could
// synchronize, or that no graph could repeat.
CUresult CheckCapturesAllowUnsafeCall();
// The same for waiting on or asking about work, which no mode allows if that work is being
// captured.
CUresult CheckCapturesAllowWaiting(uint64_t capture_id);
CUresult CheckNothingIsCaptured();

// Graphs.
Graph* NewGraph();
CUresult AddAllocationNode(Graph& graph, int device, uint64_t size, CUdeviceptr* address);
CUresult AddFreeNode(Graph& graph, CUdeviceptr address);
void ReturnToGraphMemory(const Block& block);

// Kernels.
CUresult PrepareLaunch(CUstream stream);

}  // namespace fake_gpu
#pragma GCC visibility pop

#endif  // VRAMTRACE_SIMULATOR_DRIVER_STATE_H_
