// Stands for a future libc10_cuda.so: the names are PyTorch's, but its trace entry has a new field.
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>

#include "tests/programs/context.h"

namespace c10 {

struct Device {
  int8_t type;
  int8_t index;
};

void reportMemoryUsageToProfiler(void* /*address*/, int64_t /*size*/, size_t /*allocated*/,
                                 size_t /*reserved*/, Device /*device*/) {}

namespace cuda {

int8_t device_count_ensure_non_zero() { return 1; }

namespace CUDACachingAllocator {

struct TraceEntry {
  int32_t action;
  int8_t device;
  uint64_t new_field;
  uint64_t address;
  uint64_t size;
  std::array<uint64_t, 4> rest;
};

namespace Native {

struct NativeCachingAllocator {
  virtual void init(int device_count);
  virtual void setMemoryFraction(double fraction, int8_t device);
  virtual void allocate(size_t size);
  virtual void attachAllocatorTraceTracker(std::function<void(const TraceEntry&)> added);

  std::function<void(const TraceEntry&)> tracker;
};

void NativeCachingAllocator::init(int /*device_count*/) {}
void NativeCachingAllocator::setMemoryFraction(double /*fraction*/, int8_t /*device*/) {}
void NativeCachingAllocator::allocate(size_t /*size*/) {}
void NativeCachingAllocator::attachAllocatorTraceTracker(
    std::function<void(const TraceEntry&)> added) {
  tracker = std::move(added);
}

}  // namespace Native

Native::NativeCachingAllocator* allocator = nullptr;

// Takes a segment of 2 MiB and a block of 512 bytes, twice.
extern "C" void UsePool() {
  constexpr int32_t kAlloc = 0;
  constexpr int32_t kSegmentAlloc = 3;
  constexpr size_t kSegment = 2 << 20;
  UseFirstDevice();
  allocator = new Native::NativeCachingAllocator;
  const int8_t devices = device_count_ensure_non_zero();
  allocator->init(devices);
  for (int round = 0; round < 2; ++round) {
    CUdeviceptr address = 0;
    Expect(cuMemAlloc(&address, kSegment));
    allocator->tracker({kSegmentAlloc, 0, 12345, address, kSegment, {}});
    allocator->tracker({kAlloc, 0, 12345, address, 100, {}});
    reportMemoryUsageToProfiler(reinterpret_cast<void*>(address), 512, 0, 0, {1, 0});
  }
}

}  // namespace CUDACachingAllocator
}  // namespace cuda
}  // namespace c10
