// Another preload, built like a cluster's GPU limiter: it hooks dlsym and cuMemAlloc, refuses
// requests above 4 MiB, and finds what it wraps with RTLD_NEXT.
#include <cudaTypedefs.h>
#include <dlfcn.h>

#include <cstring>

namespace {

CUresult Limited(CUdeviceptr* address, size_t size) {
  static const auto next =
      reinterpret_cast<PFN_cuMemAlloc_v3020>(dlsym(RTLD_NEXT, "cuMemAlloc_v2"));
  return size > 4 << 20 ? CUDA_ERROR_OUT_OF_MEMORY : next(address, size);
}

}  // namespace

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) { return Limited(address, size); }

extern "C" void* dlsym(void* handle, const char* name) {
  static const auto real =
      reinterpret_cast<decltype(&dlsym)>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"));
  if (handle != RTLD_NEXT && std::strcmp(name, "cuMemAlloc_v2") == 0) {
    return reinterpret_cast<void*>(Limited);
  }
  return real(handle, name);
}
