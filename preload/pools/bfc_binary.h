#ifndef VRAMTRACE_PRELOAD_POOLS_BFC_BINARY_H_
#define VRAMTRACE_PRELOAD_POOLS_BFC_BINARY_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "preload/core/modules.h"
#include "preload/stacks/operation.h"

// What we assume of XLA's tsl::BFCAllocator, as TensorFlow and JAX's plugin carry it, and the
// checks of those assumptions.
namespace vramtrace::preload::bfc {

// The start of tsl::AllocationAttributes.
struct Attributes {
  bool retry_on_failure;
};

// Where the methods lie in one vtable.
class Vtable {
 public:
  using Allocate = void* (*)(void* pool, size_t alignment, size_t size, const Attributes&);
  using Deallocate = void (*)(void* pool, void* address);

  // Nothing unless the layout is one that we know.
  static std::optional<Vtable> Recognise(void** slots);

  // The replacements are to call the originals.
  bool Intercept(const Module& module, Allocate allocate, Deallocate deallocate) const;

  bool IsOf(const void* pool) const;
  Allocate original_allocate() const { return allocate_; }
  Deallocate original_deallocate() const { return deallocate_; }

  std::string Name(void* pool) const;
  uint64_t ChunkSize(void* pool, void* address) const;
  std::optional<uint64_t> Limit(void* pool) const;

 private:
  void** slots_ = nullptr;
  size_t deallocate_slot_ = 0;
  size_t anchor_slot_ = 0;
  Allocate allocate_ = nullptr;
  Deallocate deallocate_ = nullptr;
};

// Reads the note that the framework keeps, for its profiler, of what a thread is allocating for.
class Annotations {
 public:
  Annotations() = default;
  explicit Annotations(const Module& module);

  // The result may point into `storage`.
  Operation Current(std::string& storage) const;

 private:
  const void* (*get_)() = nullptr;
  void* get_trace_ = nullptr;
  bool has_string_views_ = true;
};

}  // namespace vramtrace::preload::bfc

#endif  // VRAMTRACE_PRELOAD_POOLS_BFC_BINARY_H_
