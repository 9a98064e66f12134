#ifndef VRAMTRACE_PRELOAD_POOLS_TORCH_ADAPTER_H_
#define VRAMTRACE_PRELOAD_POOLS_TORCH_ADAPTER_H_

#include <cstdint>

#include "preload/core/recording.h"

// Records PyTorch's caching allocator from two sources, both called under the allocator's lock:
//
// - Its trace tracker gives segments, streams and requested sizes. Attaching one needs the symbol
//   table of libc10_cuda.so.
// - Its reports to the profiler give each block's full size, and need only exported symbols.
//
// Without the tracker, blocks come from the reports alone, and the driver calls that libc10_cuda.so
// makes stand for its segments.
namespace vramtrace::preload::torch {

// PyTorch is about to initialise CUDA. `inside` is any address in libc10_cuda.so.
void OnInitialize(const void* inside) noexcept;

// `size` is negative for a free.
void OnBlockReport(int device, uint64_t address, int64_t size) noexcept;
void OnFailureReport(int device, uint64_t size) noexcept;

void OnDriverEvent(Recording& recording, const void* caller, int device,
                   const Observation& observation);

}  // namespace vramtrace::preload::torch

#endif  // VRAMTRACE_PRELOAD_POOLS_TORCH_ADAPTER_H_
