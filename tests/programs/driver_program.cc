// Makes the same driver calls by whichever route its argument names.
#include <cudaTypedefs.h>
#include <dlfcn.h>

#include <string>
#include <string_view>

#include "tests/programs/context.h"

namespace {

constexpr size_t kMiB = 1 << 20;
std::string_view route;

template <typename Function>
Function Lookup(void* library, const std::string& symbol) {
  return reinterpret_cast<Function>(dlsym(library, symbol.c_str()));
}

template <typename Function>
Function ByRoute(Function linked, const char* name, int version, const char* suffix = "") {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  void* found = reinterpret_cast<void*>(linked);
  using Flags = unsigned long long;
  if (route == "dlsym") {
    found = Lookup<void*>(driver, std::string(name) + suffix);
  } else if (route == "resolver") {
    Expect(cuGetProcAddress(name, &found, version, 0, nullptr));
  } else if (route == "old-resolver") {
    void* resolver = nullptr;
    Expect(Lookup<PFN_cuGetProcAddress_v12000>(driver, "cuGetProcAddress_v2")(
        "cuGetProcAddress", &resolver, 11030, 0, nullptr));
    Expect(reinterpret_cast<PFN_cuGetProcAddress_v11030>(resolver)(name, &found, version, 0));
  } else if (route == "entry-point") {
    Expect(Lookup<CUresult (*)(const char*, void**, Flags, void*)>(
        RTLD_DEFAULT, "cudaGetDriverEntryPoint")(name, &found, 0, nullptr));
  } else if (route == "entry-point-by-version") {
    Expect(Lookup<CUresult (*)(const char*, void**, int, Flags, void*)>(
        RTLD_DEFAULT, "cudaGetDriverEntryPointByVersion")(name, &found, 12000, 0, nullptr));
  } else if (route != "linked") {
    std::abort();
  }
  return reinterpret_cast<Function>(found);
}

void UseVirtualMemory() {
  const auto create = ByRoute(cuMemCreate, "cuMemCreate", 10020);
  const auto map = ByRoute(cuMemMap, "cuMemMap", 10020);
  const auto unmap = ByRoute(cuMemUnmap, "cuMemUnmap", 10020);
  const auto retain = ByRoute(cuMemRetainAllocationHandle, "cuMemRetainAllocationHandle", 11000);
  const auto release = ByRoute(cuMemRelease, "cuMemRelease", 10020);

  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  CUdeviceptr range = 0;
  CUmemGenericAllocationHandle first = 0;
  CUmemGenericAllocationHandle second = 0;
  Expect(cuMemAddressReserve(&range, 6 * kMiB, 0, 0, 0));
  Expect(create(&first, 4 * kMiB, &properties, 0));
  Expect(create(&second, 2 * kMiB, &properties, 0));
  Expect(map(range, 4 * kMiB, 0, first, 0));
  Expect(map(range + 4 * kMiB, 2 * kMiB, 0, second, 0));
  // The first now lives by its mapping alone; the second by two references as well.
  Expect(release(first));
  Expect(retain(&second, reinterpret_cast<void*>(range + 4 * kMiB)));
  Expect(unmap(range, 6 * kMiB));
  Expect(release(second));
  Expect(release(second));
}

}  // namespace

int main(int argc, char** argv) {
  route = argc > 1 ? argv[1] : "linked";
  UseFirstDevice();
  const auto allocate = ByRoute(cuMemAlloc, "cuMemAlloc", 3020, "_v2");
  const auto free = ByRoute(cuMemFree, "cuMemFree", 3020, "_v2");

  CUdeviceptr kept = 0;
  CUdeviceptr scratch = 0;
  Expect(allocate(&kept, 3 * kMiB));
  Expect(allocate(&scratch, 5 * kMiB));
  Expect(free(scratch));
  Expect(free(scratch), CUDA_ERROR_INVALID_VALUE);
  UseVirtualMemory();

  size_t total = 0;
  Expect(cuDeviceTotalMem(&total, 0));
  Expect(allocate(&scratch, 2 * total), CUDA_ERROR_OUT_OF_MEMORY);
  return 1;
}
