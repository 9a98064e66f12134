#ifndef VRAMTRACE_PRELOAD_POOLS_TORCH_BINARY_H_
#define VRAMTRACE_PRELOAD_POOLS_TORCH_BINARY_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "preload/core/modules.h"

// What we assume of PyTorch's libc10_cuda.so, and the checks of those assumptions.
namespace vramtrace::preload::torch {

// The start of c10's TraceEntry, unchanged since 2.3.
struct TraceEntry {
  enum Action : int32_t {  // NOLINT(performance-enum-size): the size is PyTorch's.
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
  // The virtual methods that we intercept.
  struct Methods {
    void (*init)(void* allocator, int device_count) = nullptr;
    void (*set_fraction)(void* allocator, double fraction, int8_t device) = nullptr;
    // The DataPtr is returned in memory that the caller provides.
    void* (*allocate)(void* result, void* allocator, size_t size) = nullptr;
    void* (*raw_allocate)(void* allocator, size_t size) = nullptr;
    void* (*raw_allocate_on_stream)(void* allocator, size_t size, void* stream) = nullptr;
    // Releases before 2.8 name no pool.
    void (*empty_cache)(void* allocator, uint64_t pool_high, uint64_t pool_low) = nullptr;
  };

  explicit Binary(Module module);

  const Module& module() const { return module_; }
  const std::string& version() const { return version_; }
  bool has_pool_ids() const;

  // False for the cudaMallocAsync backend and for pluggable allocators.
  bool UsesCachingAllocator() const;

  // Routes those methods through `replacements`, which are to call the originals.
  // False, with nothing changed, unless the symbol table names every method that we need and the
  // live vtable agrees with it.
  bool Intercept(const Methods& replacements);

  const Methods& originals() const { return originals_; }
  // Only once the allocator is initialised.
  void AttachTracker(void (*tracker)(const TraceEntry&)) const;

 private:
  using Attach = void (*)(void* allocator, std::function<void(const TraceEntry&)> tracker);

  Module module_;
  std::string version_;
  void* allocator_ = nullptr;
  Methods originals_;
  Attach attach_ = nullptr;
};

}  // namespace vramtrace::preload::torch

#endif  // VRAMTRACE_PRELOAD_POOLS_TORCH_BINARY_H_
