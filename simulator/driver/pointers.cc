// Questions about an address.
#include "simulator/driver/state.h"

using namespace fake_gpu;

namespace {

template <typename Value>
CUresult Answer(void* answer, Value value) {
  *static_cast<Value*>(answer) = value;
  return CUDA_SUCCESS;
}

unsigned MemoryTypeOf(const Block& block) {
  if (block.address == 0) return 0;
  const bool on_host = block.kind == Kind::kPinned || block.kind == Kind::kRegistered;
  return on_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
}

CUresult Describe(void* answer, CUpointer_attribute attribute, CUdeviceptr address,
                  const Block& block) {
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      return Answer(answer, block.context);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return Answer(answer, MemoryTypeOf(block));
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
      return Answer(answer, address);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
      return Answer(answer, IsDeviceAddress(address) ? 0 : address);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      return Answer<unsigned>(answer, block.kind == Kind::kManaged ? 1 : 0);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return Answer(answer, block.device);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      return Answer(answer, block.address);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      return Answer(answer, block.size);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
      return Answer(answer, block.pool);
    default:
      return CUDA_ERROR_NOT_SUPPORTED;
  }
}

}  // namespace

CUresult cuPointerGetAttribute(void* answer, CUpointer_attribute attribute, CUdeviceptr address) {
  const Lock lock;
  const Block* block = BlockAround(address);
  return block == nullptr ? CUDA_ERROR_INVALID_VALUE : Describe(answer, attribute, address, *block);
}

// Unlike the above, it answers for an unknown address, with null values.
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** answers,
                                CUdeviceptr address) {
  static constexpr Block kUnknown{.kind = Kind::kPlain, .device = CU_DEVICE_INVALID};
  const Lock lock;
  const Block* block = BlockAround(address);
  if (block == nullptr) {
    block = &kUnknown;
    address = 0;
  }
  for (unsigned i = 0; i < count; ++i) {
    if (const CUresult error = Describe(answers[i], attributes[i], address, *block)) return error;
  }
  return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange(CUdeviceptr* base, size_t* size, CUdeviceptr address) {
  const Lock lock;
  const Block* block = BlockAround(address);
  if (block == nullptr) return CUDA_ERROR_NOT_FOUND;
  if (base != nullptr) *base = block->address;
  if (size != nullptr) *size = block->size;
  return CUDA_SUCCESS;
}
