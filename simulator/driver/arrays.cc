// Arrays, whose handles are their blocks' addresses.
#include <algorithm>

#include "simulator/driver/state.h"

using namespace fake_gpu;

namespace {

// Zero for the formats that are left out.
uint64_t ChannelBytes(CUarray_format format) {
  switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
      return 1;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
      return 2;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
      return 4;
    default:
      return 0;
  }
}

uint64_t BytesOf(const CUDA_ARRAY3D_DESCRIPTOR& shape, unsigned levels) {
  const bool depth_counts_layers =
      (shape.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP)) != 0;
  const size_t longest =
      std::max({shape.Width, shape.Height, depth_counts_layers ? 0 : shape.Depth});
  const auto at = [](size_t extent, unsigned level) {
    return std::max<size_t>(extent >> level, 1);
  };
  uint64_t elements = 0;
  for (unsigned level = 0; level < std::max(levels, 1U) && (longest >> level) != 0; ++level) {
    elements += at(shape.Width, level) * at(shape.Height, level) *
                at(shape.Depth, depth_counts_layers ? 0 : level);
  }
  return elements * shape.NumChannels * ChannelBytes(shape.Format);
}

template <typename Handle>
CUresult Create(Handle* handle, const CUDA_ARRAY3D_DESCRIPTOR& shape, unsigned levels) {
  const Lock lock;
  Context* context = nullptr;
  if (const CUresult error = GetCurrent(context)) return error;
  const uint64_t size = BytesOf(shape, levels);
  if (shape.Width == 0 || size == 0) return CUDA_ERROR_INVALID_VALUE;
  const bool has_no_memory =
      (shape.Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)) != 0;
  return AddBlockOnCard({Kind::kArray, 0, has_no_memory ? 0 : size, context->device, context},
                        reinterpret_cast<CUdeviceptr*>(handle));
}

CUresult Destroy(const void* handle) {
  const Lock lock;
  const CUresult result = FreeBlockOfKind(Kind::kArray, reinterpret_cast<CUdeviceptr>(handle));
  return result == CUDA_SUCCESS ? result : CUDA_ERROR_INVALID_HANDLE;
}

}  // namespace

CUresult cuArrayCreate(CUarray* array, const CUDA_ARRAY_DESCRIPTOR* shape) {
  return Create(array, {shape->Width, shape->Height, 0, shape->Format, shape->NumChannels, 0}, 1);
}

CUresult cuArray3DCreate(CUarray* array, const CUDA_ARRAY3D_DESCRIPTOR* shape) {
  return Create(array, *shape, 1);
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray* array, const CUDA_ARRAY3D_DESCRIPTOR* shape,
                                unsigned levels) {
  return Create(array, *shape, levels);
}

CUresult cuArrayDestroy(CUarray array) { return Destroy(array); }
CUresult cuMipmappedArrayDestroy(CUmipmappedArray array) { return Destroy(array); }
