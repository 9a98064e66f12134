// The devices' address space, which can be neither read nor written.
#include <sys/mman.h>

#include <cstdlib>
#include <map>

#include "simulator/driver/state.h"

namespace fake_gpu {
namespace {

#ifdef __SANITIZE_THREAD__
constexpr uint64_t kArena = uint64_t{1} << 36;  // It leaves a program few addresses.
#else
constexpr uint64_t kArena = uint64_t{1} << 43;
#endif

CUdeviceptr Base() {
  static const CUdeviceptr base = [] {
    void* arena = mmap(nullptr, kArena + kPage, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (arena == MAP_FAILED) std::abort();
    return RoundUp(reinterpret_cast<uintptr_t>(arena), kPage);
  }();
  return base;
}

auto& Ranges() {
  static auto& ranges = *new std::map<CUdeviceptr, uint64_t>;
  return ranges;
}

}  // namespace

bool IsDeviceAddress(CUdeviceptr address) { return address - Base() < kArena; }

CUdeviceptr ReserveAddresses(uint64_t size, uint64_t alignment) {
  if (size > kArena) return 0;
  size = RoundUp(size == 0 ? 1 : size, alignment);
  CUdeviceptr address = RoundUp(Base(), alignment);
  for (const auto& [start, length] : Ranges()) {
    if (address + size <= start) break;
    address = RoundUp(start + length, alignment);
  }
  if (address + size > Base() + kArena) return 0;
  Ranges()[address] = size;
  return address;
}

bool ReleaseAddresses(CUdeviceptr address) { return Ranges().erase(address) != 0; }

}  // namespace fake_gpu
