#ifndef VRAMTRACE_PRELOAD_HOOKS_PLAIN_MEMORY_H_
#define VRAMTRACE_PRELOAD_HOOKS_PLAIN_MEMORY_H_

#include <cudaTypedefs.h>

#include <bit>
#include <cstddef>
#include <cstdint>

#include "preload/core/recorder.h"
#include "preload/core/services.h"
#include "preload/hooks/driver_layer.h"
#include "preload/hooks/graph_memory.h"
#include "preload/hooks/stream_ordered.h"
#include "preload/hooks/virtual_memory.h"

// Handlers for memory that is known by its address: plain, pitched, managed, pinned and imported.
namespace vramtrace::preload {

template <proto::Memory kMemory = proto::ON_DEVICE, typename Real, typename Address,
          typename... Flags>
auto OnAllocate(const Call& call, Real real, Address* address, size_t size, Flags... flags) {
  const auto result = real(address, size, flags...);
  const uint64_t granted =
      result == 0 && address != nullptr ? std::bit_cast<uint64_t>(*address) : 0;
  RecordRequest(call, OriginOf(call, kMemory), result, {proto::ALLOC, granted, size});
  return result;
}

CUresult OnAllocatePitched(const Call& call, PFN_cuMemAllocPitch_v3020 real, CUdeviceptr* address,
                           size_t* pitch, size_t width, size_t height, unsigned element_size);
CUresult OnRegister(const Call& call, PFN_cuMemHostRegister_v6050 real, void* address, size_t size,
                    unsigned flags);

// The plain and the stream-ordered free each accept the other's memory.
template <typename Real, typename Address, typename... Stream>
auto OnFree(const Call& call, Real real, Address address, Stream... stream) {
  const auto word = std::bit_cast<uint64_t>(address);
  Release release(call);
  bool is_unknown = false;
  RecordIfStarted([&](Recording& recording) {
    if (!release.End(recording, proto::FREE, word)) EndPoolBlock(recording, release, word);
    is_unknown = word != 0 && !release.has_ended_any();
  });
  const auto result = release.Settle(real(address, stream...));
  // A graph's allocations have no events of their own.
  if (result == 0 && is_unknown && !MayHaveGraphMemory()) services::NoteEscape();
  return result;
}

void RecordImport(const Call& call, CUdeviceptr address) noexcept;

template <typename Real, typename... Source>
CUresult OnImport(const Call& call, Real real, CUdeviceptr* address, Source... source) {
  const CUresult result = real(address, source...);
  if (Succeeded(result, OriginOf(call), 0)) RecordImport(call, *address);
  return result;
}

CUresult OnCloseImport(const Call& call, PFN_cuIpcCloseMemHandle_v4010 real, CUdeviceptr address);

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_HOOKS_PLAIN_MEMORY_H_
