#ifndef VRAMTRACE_PRELOAD_POOLS_TORCH_BINARY_H_
#define VRAMTRACE_PRELOAD_POOLS_TORCH_BINARY_H_

#include <array>
#include <cstdint>
#include <functional>
#include <string>

#include "preload/modules.h"

// What we assume of PyTorch's libc10_cuda.so, and the checks of those assumptions.
namespace vramtrace::preload::torch {

// The start of c10's TraceEntry, unchanged since 2.3.
struct TraceEntry {
  enum Action : int32_t {
    kAlloc,
    kFreeRequested,
    kFreeCompleted,
    kSegmentAlloc,
    kSegmentFree,
    kSegmentMap,
    kSegmentUnmap,
    kSnapshot,
    kOutOfMemory,
  };

  Action action;
  int8_t device;
  uint64_t address;  // For kOutOfMemory, the device's free bytes.
  std::array<void*, 2> context;
  uint64_t stream;
  uint64_t size;
  std::array<uint64_t, 2> pool_id;  // From 2.8.
};

// The allocator object in a loaded libc10_cuda.so.
class Binary {
 public:
  using Init = void (*)(void* allocator, int device_count);
  using SetFraction = void (*)(void* allocator, double fraction, int8_t device);

  explicit Binary(Module module);

  const Module& module() const { return module_; }
  const std::string& version() const { return version_; }
  bool has_pool_ids() const;

  // False for the cudaMallocAsync backend and for pluggable allocators.
  bool UsesCachingAllocator() const;

  // Routes two virtual methods through the given functions, which are to call the originals below.
  // False, with nothing changed, unless the symbol table names every method that we need and the
  // live vtable agrees with it.
  bool Intercept(Init init, SetFraction set_fraction);

  Init original_init() const { return original_init_; }
  SetFraction original_set_fraction() const { return original_set_fraction_; }
  // Only once the allocator is initialised.
  void AttachTracker(void (*tracker)(const TraceEntry&)) const;

 private:
  using Attach = void (*)(void* allocator, std::function<void(const TraceEntry&)> tracker);

  Module module_;
  std::string version_;
  void* allocator_ = nullptr;
  Init original_init_ = nullptr;
  SetFraction original_set_fraction_ = nullptr;
  Attach attach_ = nullptr;
};

}  // namespace vramtrace::preload::torch

#endif  // VRAMTRACE_PRELOAD_POOLS_TORCH_BINARY_H_
