#ifndef VRAMTRACE_PRELOAD_POOLS_DISCOVERY_H_
#define VRAMTRACE_PRELOAD_POOLS_DISCOVERY_H_

namespace vramtrace::preload {

// Offers each library that was loaded since the last call to the adapters. It has to come between a
// framework's loading and its first allocation; in all of them, one of these does: Python looking
// up an extension's entry point, a runtime looking up the driver's, or a context being retained.
void DiscoverPools() noexcept;

// The same, for a thread that is importing an extension and so holds the GIL.
void DiscoverPoolsOnImport() noexcept;

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_POOLS_DISCOVERY_H_
