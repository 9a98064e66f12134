#include "preload/hooks/virtual_memory.h"

#include "preload/hooks/driver_layer.h"

namespace vramtrace::preload {

CUresult OnCreate(const Call& call, PFN_cuMemCreate_v10020 real, Handle* handle, size_t size,
                  const CUmemAllocationProp* properties, Flags flags) {
  const CUresult result = real(handle, size, properties, flags);
  if (properties != nullptr && properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE) {
    RecordRequest(call, properties->location.id, result,
                  {proto::HANDLE_CREATE, result == CUDA_SUCCESS ? *handle : 0, size});
  }
  return result;
}

CUresult OnRetain(const Call& /*call*/, PFN_cuMemRetainAllocationHandle_v11000 real, Handle* handle,
                  void* address) {
  const CUresult result = real(handle, address);
  if (result != CUDA_SUCCESS) return result;
  AnnotateIfStarted([&](Recording& recording) {
    if (recording.handle_uses().contains(*handle)) ++recording.handle_uses()[*handle];
  });
  return result;
}

CUresult OnRelease(const Call& call, PFN_cuMemRelease_v10020 real, Handle handle) {
  Release release(call);
  RecordIfStarted([&](Recording& recording) { release.DropHandleUse(recording, handle); });
  return release.Settle(real(handle));
}

CUresult OnMap(const Call& call, PFN_cuMemMap_v10020 real, CUdeviceptr address, size_t size,
               size_t offset, Handle handle, Flags flags) {
  const CUresult result = real(address, size, offset, handle, flags);
  if (result != CUDA_SUCCESS) return result;
  RecordIfStarted([&](Recording& recording) {
    const Event* created = recording.live().Find(proto::DRIVER, proto::HANDLE_CREATE, handle);
    if (created == nullptr) return;
    ++recording.handle_uses()[handle];
    AddDriverEvent(recording, call, created->device, {proto::MAP, address, size, handle});
  });
  return result;
}

CUresult OnUnmap(const Call& call, PFN_cuMemUnmap_v10020 real, CUdeviceptr address, size_t size) {
  Release release(call);
  RecordIfStarted([&](Recording& recording) {
    // The range may cover several mappings, each of them whole.
    for (uint64_t next = address; next - address < size;) {
      const std::optional<Event> mapping = release.End(recording, proto::UNMAP, next);
      if (!mapping) break;
      release.DropHandleUse(recording, mapping->extra);
      next += mapping->size;
    }
  });
  return release.Settle(real(address, size));
}

}  // namespace vramtrace::preload
