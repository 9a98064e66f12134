#ifndef VRAMTRACE_PRELOAD_POOLS_PJRT_H_
#define VRAMTRACE_PRELOAD_POOLS_PJRT_H_

// JAX compiles, and runs on several devices, on threads that have no Python frames. They continue
// the stack of the PJRT call that gave them the work.
namespace vramtrace::preload::pjrt {

inline constexpr const char* kEntryPoint = "GetPjrtApi";

// The function to hand out in place of `entry_point`, which dlsym found in some plugin.
void* WrapEntryPoint(void* entry_point) noexcept;

}  // namespace vramtrace::preload::pjrt

#endif  // VRAMTRACE_PRELOAD_POOLS_PJRT_H_
