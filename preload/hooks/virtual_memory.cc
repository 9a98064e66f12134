#include "preload/hooks/virtual_memory.h"

#include "preload/core/services.h"
#include "preload/hooks/driver_layer.h"
#include "preload/stacks/capture.h"

namespace vramtrace::preload {
namespace {

const Event* Created(Recording& recording, Handle handle) {
  return recording.live().Find(proto::DRIVER, proto::HANDLE_CREATE, handle);
}

}  // namespace

CUresult OnCreate(const Call& call, PFN_cuMemCreate_v10020 real, Handle* handle, size_t size,
                  const CUmemAllocationProp* properties, Flags flags) {
  const CUresult result = real(handle, size, properties, flags);
  if (properties == nullptr) return result;
  const records::Origin origin = properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE
                                     ? OriginOf(call, proto::ON_DEVICE, properties->location.id)
                                     : OriginOf(call, proto::PINNED_HOST);
  if (!Succeeded(result, origin, size)) return result;
  WriteDeviceMetadata(origin.device);
  const StackId stack = CaptureStackFor(origin);
  Record([&](Recording& recording) {
    AddHookedEvent(recording, call, origin, {proto::HANDLE_CREATE, *handle, size, 0, stack});
    Release::AddUse(recording, *handle);
  });
  SampleDeviceIfDue(origin.device);
  return result;
}

CUresult OnRetain(const Call& /*call*/, PFN_cuMemRetainAllocationHandle_v11000 real, Handle* handle,
                  void* address) {
  const CUresult result = real(handle, address);
  if (result != CUDA_SUCCESS) return result;
  WithRecorderIfStarted([&](Recording& recording) {
    if (Created(recording, *handle) != nullptr) Release::AddUse(recording, *handle);
  });
  return result;
}

CUresult OnRelease(const Call& call, PFN_cuMemRelease_v10020 real, Handle handle) {
  Release release(call);
  RecordIfStarted(
      [&](Recording& recording) { release.DropUse(recording, proto::HANDLE_DESTROY, handle); });
  return release.Settle(real(handle));
}

CUresult OnMap(const Call& call, PFN_cuMemMap_v10020 real, CUdeviceptr address, size_t size,
               size_t offset, Handle handle, Flags flags) {
  const CUresult result = real(address, size, offset, handle, flags);
  // A handle that this process did not create is imported, or is a multicast view.
  records::Origin origin = OriginOf(call, proto::IMPORTED);
  if (!Succeeded(result, OriginOf(call, proto::ON_DEVICE, origin.device), 0)) return result;
  const StackId stack = CaptureStack();  // The handle has the machine frames.
  RecordIfStarted([&](Recording& recording) {
    if (const Event* created = Created(recording, handle)) {
      origin = OriginOf(call, static_cast<proto::Memory>(created->memory), created->device);
      Release::AddUse(recording, handle);
    }
    AddHookedEvent(recording, call, origin, {proto::MAP, address, size, handle, stack});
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
      if (mapping->memory != proto::IMPORTED) {
        release.DropUse(recording, proto::HANDLE_DESTROY, mapping->extra);
      }
      next += mapping->size;
    }
  });
  return release.Settle(real(address, size));
}

}  // namespace vramtrace::preload
