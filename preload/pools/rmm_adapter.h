#ifndef VRAMTRACE_PRELOAD_POOLS_RMM_ADAPTER_H_
#define VRAMTRACE_PRELOAD_POOLS_RMM_ADAPTER_H_

// Records RMM's pool and arena resources. Their methods are in librmm.so under a namespace that
// changes with each release, so we wrap them in each caller's global offset table.
namespace vramtrace::preload::rmm {

// One thread at a time.
void Discover();

}  // namespace vramtrace::preload::rmm

#endif  // VRAMTRACE_PRELOAD_POOLS_RMM_ADAPTER_H_
