// cuGetProcAddress, and the ways into the driver that lead nowhere.
#include <cuda.h>

#include <algorithm>
#include <string>
#include <string_view>

#include "tests/fake_gpu/stubs.h"
#include "tests/fake_gpu/unhooked_symbol.h"

namespace {

struct Revision {
  std::string_view name;
  int since;
};

constexpr Revision kRevisions[] = {
#include "driver_revisions.inc"
};

void* OwnSymbol(const std::string& name) {
  static void* const self = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  return fake_gpu::UnhookedSymbol(self, name.c_str());
}

// A function's second revision is its _v2, and so on.
void* Find(std::string symbol, ptrdiff_t revision, bool per_thread) {
  if (revision > 1) symbol += "_v" + std::to_string(revision);
  if (per_thread) {
    for (const char* suffix : {"_ptsz", "_ptds"}) {
      if (void* function = OwnSymbol(symbol + suffix)) return function;
    }
  }
  return OwnSymbol(symbol);
}

}  // namespace

CUresult cuGetProcAddress(const char* name, void** function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult* status) {
  const ptrdiff_t revision = std::ranges::count_if(
      kRevisions, [&](const Revision& each) { return each.name == name && each.since <= version; });
  *function = Find(name, revision, (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) != 0);
  auto outcome =
      *function != nullptr ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  if (*function != nullptr && revision == 0) {
    *function = nullptr;
    outcome = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
  }
  if (status != nullptr) *status = outcome;
  return CUDA_SUCCESS;
}

FAKE_EXPORT(cuGetProcAddress, const char* name, void** function, int version, cuuint64_t flags) {
  cuGetProcAddress_v2(name, function, version, flags, nullptr);
  return *function != nullptr ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

// Stands for the tables that the real driver shares only with the real runtime.
extern "C" void* FakePrivateResolver() { return reinterpret_cast<void*>(&cuGetProcAddress_v2); }

CUresult cuGetExportTable(const void** table, const CUuuid* /*id*/) {
  *table = nullptr;
  return CUDA_ERROR_NOT_SUPPORTED;
}

// The 32-bit ABI exists, so that a hook on the wrong name would show.
FAKE_UNSUPPORTED(FakeOldAbi)
FAKE_ALIAS(cuArray3DCreate, FakeOldAbi)
FAKE_ALIAS(cuArrayCreate, FakeOldAbi)
FAKE_ALIAS(cuCtxCreate, FakeOldAbi)
FAKE_ALIAS(cuMemAlloc, FakeOldAbi)
FAKE_ALIAS(cuMemAllocHost, FakeOldAbi)
FAKE_ALIAS(cuMemAllocPitch, FakeOldAbi)
FAKE_ALIAS(cuMemFree, FakeOldAbi)
FAKE_ALIAS(cuMemGetAddressRange, FakeOldAbi)
FAKE_ALIAS(cuMemGetInfo, FakeOldAbi)
