#include "preload/hooks/arrays.h"

#include <algorithm>
#include <bit>

namespace vramtrace::preload {
namespace {

uint64_t BitsPerTexel(CUarray_format format, uint64_t channels) {
  const auto within = [format](CUarray_format first, CUarray_format last) {
    return format >= first && format <= last;
  };
  if (within(CU_AD_FORMAT_BC1_UNORM, CU_AD_FORMAT_BC7_UNORM_SRGB)) {
    const bool is_narrow = within(CU_AD_FORMAT_BC1_UNORM, CU_AD_FORMAT_BC1_UNORM_SRGB) ||
                           within(CU_AD_FORMAT_BC4_UNORM, CU_AD_FORMAT_BC4_SNORM);
    return is_narrow ? 4 : 8;
  }
  // Video formats share chroma among texels. None takes less than this.
  if (within(CU_AD_FORMAT_P010, CU_AD_FORMAT_YUV444_16bit_SemiPlanar)) return 12;
  if (format == CU_AD_FORMAT_UNSIGNED_INT32 || format == CU_AD_FORMAT_SIGNED_INT32 ||
      format == CU_AD_FORMAT_FLOAT) {
    return 32 * channels;
  }
  const bool is_wide = format == CU_AD_FORMAT_UNSIGNED_INT16 ||
                       format == CU_AD_FORMAT_SIGNED_INT16 || format == CU_AD_FORMAT_HALF ||
                       within(CU_AD_FORMAT_UNORM_INT16X1, CU_AD_FORMAT_UNORM_INT16X4) ||
                       within(CU_AD_FORMAT_SNORM_INT16X1, CU_AD_FORMAT_SNORM_INT16X4);
  return (is_wide ? 16 : 8) * channels;
}

}  // namespace

uint64_t ArrayBytes(const CUDA_ARRAY3D_DESCRIPTOR& array, unsigned levels) {
  // These get their memory from cuMemCreate.
  if ((array.Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)) != 0) return 0;
  const bool depth_is_layers = (array.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP)) != 0;
  const size_t longest = std::max({array.Width, array.Height, depth_is_layers ? 1 : array.Depth});
  levels = std::min<unsigned>(std::max(levels, 1U), std::bit_width(longest));

  uint64_t texels = 0;
  for (unsigned level = 0; level < levels; ++level) {
    const auto halved = [](size_t extent, unsigned times) {
      return std::max<uint64_t>(extent >> times, 1);
    };
    texels += halved(array.Width, level) * halved(array.Height, level) *
              halved(array.Depth, depth_is_layers ? 0 : level);
  }
  return texels * BitsPerTexel(array.Format, array.NumChannels) / 8;
}

uint64_t ArrayBytes(const CUDA_ARRAY_DESCRIPTOR& array) {
  return ArrayBytes({array.Width, array.Height, 0, array.Format, array.NumChannels, 0});
}

}  // namespace vramtrace::preload
