#ifndef VRAMTRACE_PRELOAD_CORE_POOL_GROWTH_H_
#define VRAMTRACE_PRELOAD_CORE_POOL_GROWTH_H_

#include <cstdint>
#include <optional>
#include <utility>

namespace vramtrace::preload {

// Surrounds a call in which a pool may ask for more memory. What is refused meanwhile is not yet a
// failure: the pool may free its cache or ask for less.
class PoolGrowthScope {
 public:
  PoolGrowthScope() : outer_(std::exchange(innermost_, this)) {}
  PoolGrowthScope(const PoolGrowthScope&) = delete;
  PoolGrowthScope& operator=(const PoolGrowthScope&) = delete;
  ~PoolGrowthScope() { innermost_ = outer_; }

  // Null outside any such call.
  static PoolGrowthScope* Current() { return innermost_; }

  // Of the last request that reached the driver, if any did.
  std::optional<int> device;
  uint64_t granted_address = 0;

 private:
  static inline constinit thread_local PoolGrowthScope* innermost_ = nullptr;
  PoolGrowthScope* outer_;
};

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_CORE_POOL_GROWTH_H_
