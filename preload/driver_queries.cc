#include "preload/driver_queries.h"

#include <cudaTypedefs.h>

#include <array>
#include <atomic>

#include "preload/modules.h"

namespace vramtrace::preload::driver {
namespace {

// Goes through any other interposer, so that a GPU limiter's figures are the ones recorded.
template <typename Function>
class Query {
 public:
  explicit constexpr Query(const char* symbol) noexcept : symbol_(symbol) {}

  template <typename... Arguments>
  bool operator()(Arguments... arguments) {
    if (function_ == nullptr) function_ = NextDefinition(symbol_, nullptr);
    const auto function = reinterpret_cast<Function>(function_.load());
    return function != nullptr && function(arguments...) == CUDA_SUCCESS;
  }

 private:
  const char* symbol_;
  std::atomic<void*> function_ = nullptr;
};

constinit Query<PFN_cuCtxGetDevice_v2000> get_device("cuCtxGetDevice");
constinit Query<PFN_cuMemGetInfo_v3020> get_memory("cuMemGetInfo_v2");
constinit Query<PFN_cuDeviceTotalMem_v3020> get_total("cuDeviceTotalMem_v2");
constinit Query<PFN_cuDeviceGetName_v2000> get_name("cuDeviceGetName");
constinit Query<PFN_cuDriverGetVersion_v2020> get_version("cuDriverGetVersion");

}  // namespace

std::optional<int> CurrentDevice() {
  CUdevice device = 0;
  return get_device(&device) ? std::optional(device) : std::nullopt;
}

std::optional<uint64_t> FreeBytes(int device) {
  size_t free = 0;
  size_t total = 0;
  if (CurrentDevice() != device || !get_memory(&free, &total)) return std::nullopt;
  return free;
}

uint64_t TotalBytes(int device) {
  size_t total = 0;
  return get_total(&total, device) ? total : 0;
}

std::string Name(int device) {
  std::array<char, 256> name{};
  return get_name(name.data(), static_cast<int>(name.size() - 1), device) ? name.data() : "";
}

std::string Version() {
  int version = 0;
  if (!get_version(&version)) return {};
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

}  // namespace vramtrace::preload::driver
