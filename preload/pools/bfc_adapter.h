#ifndef VRAMTRACE_PRELOAD_POOLS_BFC_ADAPTER_H_
#define VRAMTRACE_PRELOAD_POOLS_BFC_ADAPTER_H_

// Records XLA's BFC allocator, which TensorFlow and JAX share, by wrapping two of its virtual
// methods. Its regions are whatever the driver grants during those calls.
namespace vramtrace::preload::bfc {

// One thread at a time.
void Discover();

}  // namespace vramtrace::preload::bfc

#endif  // VRAMTRACE_PRELOAD_POOLS_BFC_ADAPTER_H_
