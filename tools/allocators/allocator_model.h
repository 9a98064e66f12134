#ifndef VRAMTRACE_TOOLS_ALLOCATORS_ALLOCATOR_MODEL_H_
#define VRAMTRACE_TOOLS_ALLOCATORS_ALLOCATOR_MODEL_H_

#include <algorithm>
#include <cstdint>
#include <optional>

#include "tools/allocators/chunks.h"
#include "tools/allocators/model_device.h"

namespace vramtrace {

struct AllocRequest {
  uint64_t size = 0;
  uint64_t stream = 0;
  uint64_t private_pool = 0;
};

// One pool of a framework, deciding as the real one does.
class AllocatorModel {
 public:
  explicit AllocatorModel(ModelDevice& device) : device_(device) {}
  AllocatorModel(const AllocatorModel&) = delete;
  AllocatorModel& operator=(const AllocatorModel&) = delete;
  virtual ~AllocatorModel() = default;

  // Null if the pool refuses.
  virtual Chunk* Allocate(const AllocRequest& ask) = 0;
  virtual void Free(Chunk* block) = 0;
  // Gives back what it can; with a private pool, only that one's.
  virtual void EmptyCache(uint64_t private_pool) = 0;
  virtual uint64_t LargestHole(const AllocRequest& ask) = 0;

  // Nothing refers to the private pool any more, so its segments may go.
  virtual void Retire(uint64_t /*private_pool*/) {}

  // Build the state in which a recording began, segments first. Null if there is no such place.
  virtual void AdoptSegment(const AllocRequest& /*segment*/, uint64_t /*address*/,
                            bool /*is_page*/) {}
  virtual Chunk* AdoptBlock(uint64_t /*address*/, uint64_t /*size*/) { return nullptr; }

  void set_limit(std::optional<uint64_t> limit) { limit_ = limit; }
  uint64_t reserved() const { return reserved_; }
  // How often it gave up its cache to try again.
  uint64_t retries() const { return retries_; }
  // Giving memory back waits for the whole device.
  uint64_t releases() const { return releases_; }
  uint64_t headroom() const { return std::min(device_.free(), below_limit()); }

 protected:
  uint64_t below_limit() const { return SaturatingSub(limit_.value_or(UINT64_MAX), reserved_); }
  bool Take(uint64_t bytes) {
    if (!device_.Take(bytes)) return false;
    reserved_ += bytes;
    return true;
  }
  void GiveBack(uint64_t bytes) {
    device_.GiveBack(bytes);
    reserved_ -= bytes;
    ++releases_;
  }
  void ReleaseSegment(Chunk* segment) {
    GiveBack(segment->size);
    device_.FreeAddresses(segment->address, segment->size);
    chunks_.Delete(segment);
  }

  ModelDevice& device_;
  Chunks chunks_;
  std::optional<uint64_t> limit_;
  uint64_t reserved_ = 0;
  uint64_t retries_ = 0;
  uint64_t releases_ = 0;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ALLOCATORS_ALLOCATOR_MODEL_H_
