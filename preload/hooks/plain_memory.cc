#include "preload/hooks/plain_memory.h"

#include "preload/core/driver_queries.h"

namespace vramtrace::preload {

CUresult OnAllocatePitched(const Call& call, PFN_cuMemAllocPitch_v3020 real, CUdeviceptr* address,
                           size_t* pitch, size_t width, size_t height, unsigned element_size) {
  const CUresult result = real(address, pitch, width, height, element_size);
  Observation granted{.kind = proto::ALLOC, .size = width * height};
  if (result == CUDA_SUCCESS) {
    granted.address = *address;
    granted.extra = (*pitch - width) * height;
  }
  RecordRequest(call, OriginOf(call), result, granted);
  return result;
}

CUresult OnRegister(const Call& call, PFN_cuMemHostRegister_v6050 real, void* address, size_t size,
                    unsigned flags) {
  const CUresult result = real(address, size, flags);
  RecordRequest(call, OriginOf(call, proto::PINNED_HOST), result,
                {proto::ALLOC, reinterpret_cast<uintptr_t>(address), size});
  return result;
}

// Opening the same memory again gives the same address, which then has to be closed as often.
void RecordImport(const Call& call, CUdeviceptr address) noexcept {
  bool is_open = false;
  WithRecorder([&](Recording& recording) {
    is_open = recording.live().Find(proto::DRIVER, proto::ALLOC, address) != nullptr;
    Release::AddUse(recording, address);
  });
  if (is_open) return;
  RecordRequest(call, OriginOf(call, proto::IMPORTED), CUDA_SUCCESS,
                {proto::ALLOC, address, driver::SizeOfAllocation(address)});
}

CUresult OnCloseImport(const Call& call, PFN_cuIpcCloseMemHandle_v4010 real, CUdeviceptr address) {
  Release release(call);
  RecordIfStarted([&](Recording& recording) { release.DropUse(recording, proto::FREE, address); });
  return release.Settle(real(address));
}

}  // namespace vramtrace::preload
