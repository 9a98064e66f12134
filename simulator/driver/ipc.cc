// Plain memory shared with other processes. The exporter alone is charged for it.
#include <unistd.h>

#include <cstring>
#include <map>

#include "simulator/driver/state.h"
#include "simulator/stubs.h"

using namespace fake_gpu;

namespace {

// What a handle holds.
struct Export {
  int64_t pid;
  CUdeviceptr address;
  uint64_t size;
  bool operator==(const Export&) const = default;
};

struct Import {
  Export source;
  int references;
};

// An entry counts only while its block lives: a context's end frees that.
auto& Imports() {
  static auto& imports = *new std::map<CUdeviceptr, Import>;
  return imports;
}

bool IsImported(CUdeviceptr address) {
  const Block* block = BlockAt(address);
  return block != nullptr && block->kind == Kind::kImported;
}

}  // namespace

CUresult cuIpcGetMemHandle(CUipcMemHandle* handle, CUdeviceptr address) {
  const Lock lock;
  const Block* block = BlockAround(address);
  if (block == nullptr || block->kind != Kind::kPlain) return CUDA_ERROR_INVALID_VALUE;
  const Export source{getpid(), block->address, block->size};
  *handle = {};
  std::memcpy(handle->reserved, &source, sizeof source);
  return CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle(CUdeviceptr* address, CUipcMemHandle handle, unsigned /*flags*/) {
  Export source{};
  std::memcpy(&source, handle.reserved, sizeof source);
  const Lock lock;
  Context* context = nullptr;
  if (const CUresult error = GetCurrent(context)) return error;
  if (source.size == 0) return CUDA_ERROR_INVALID_HANDLE;
  if (source.pid == getpid()) return CUDA_ERROR_INVALID_CONTEXT;
  for (auto& [start, import] : Imports()) {
    if (import.source == source && IsImported(start) && BlockAt(start)->context == context) {
      ++import.references;
      *address = start;
      return CUDA_SUCCESS;
    }
  }
  *address = ReserveAddresses(source.size);
  if (*address == 0) return CUDA_ERROR_MAP_FAILED;
  Imports()[*address] = {source, 1};
  AddBlock({Kind::kImported, *address, source.size, context->device, context});
  return CUDA_SUCCESS;
}
FAKE_ALIAS(cuIpcOpenMemHandle, cuIpcOpenMemHandle_v2)

CUresult cuIpcCloseMemHandle(CUdeviceptr address) {
  const Lock lock;
  if (!IsImported(address)) return CUDA_ERROR_INVALID_VALUE;
  if (--Imports().at(address).references > 0) return CUDA_SUCCESS;
  Imports().erase(address);
  return FreeBlockOfKind(Kind::kImported, address);
}
