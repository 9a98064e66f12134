#ifndef VRAMTRACE_PRELOAD_HOOKS_PLAIN_MEMORY_H_
#define VRAMTRACE_PRELOAD_HOOKS_PLAIN_MEMORY_H_

#include <bit>
#include <cstddef>
#include <cstdint>

#include "preload/driver_queries.h"
#include "preload/hooks/driver_layer.h"

// Handlers for cudaMalloc, cuMemAlloc and their frees, which differ only in their types.
namespace vramtrace::preload {

template <typename Result, typename Address>
Result OnAllocate(const Call& call, Result (*real)(Address*, size_t), Address* address,
                  size_t size) {
  const Result result = real(address, size);
  const uint64_t granted =
      result == 0 && address != nullptr ? std::bit_cast<uint64_t>(*address) : 0;
  // There is no current context if the device had no room even for that.
  RecordRequest(call, driver::CurrentDevice().value_or(0), result, {proto::ALLOC, granted, size});
  return result;
}

template <typename Result, typename Address>
Result OnFree(const Call& call, Result (*real)(Address), Address address) {
  Release release(call);
  RecordIfStarted([&](Recording& recording) {
    release.End(recording, proto::FREE, std::bit_cast<uint64_t>(address));
  });
  return release.Settle(real(address));
}

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_HOOKS_PLAIN_MEMORY_H_
