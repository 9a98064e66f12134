#ifndef VRAMTRACE_PRELOAD_POOLS_CUPY_ADAPTER_H_
#define VRAMTRACE_PRELOAD_POOLS_CUPY_ADAPTER_H_

// Records CuPy's pools through a cupy.cuda.MemoryHook. CuPy keeps such hooks for each thread, so we
// stand in for the two functions by which its pool asks for them.
namespace vramtrace::preload::cupy {

// The caller holds the GIL.
void Discover();

}  // namespace vramtrace::preload::cupy

#endif  // VRAMTRACE_PRELOAD_POOLS_CUPY_ADAPTER_H_
