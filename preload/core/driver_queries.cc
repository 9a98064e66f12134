#include "preload/core/driver_queries.h"

#include <cudaTypedefs.h>

#include <array>
#include <atomic>
#include <cstdio>

#include "preload/core/modules.h"

namespace vramtrace::preload::driver {
namespace {

// Where the capture mode cannot be set, only questions about devices and contexts are asked. They
// may come before there is a context, and no capture forbids them.
// clang-format off
#define VRAMTRACE_QUERIES(X)                                                                  \
  X(get_context, cuCtxGetCurrent, PFN_cuCtxGetCurrent_v4000, true)                            \
  X(get_device, cuCtxGetDevice, PFN_cuCtxGetDevice_v2000, true)                               \
  X(get_name, cuDeviceGetName, PFN_cuDeviceGetName_v2000, true)                               \
  X(get_of_device, cuDeviceGetAttribute, PFN_cuDeviceGetAttribute_v2000, true)                \
  X(get_state, cuDevicePrimaryCtxGetState, PFN_cuDevicePrimaryCtxGetState_v7000, true)        \
  X(get_total, cuDeviceTotalMem_v2, PFN_cuDeviceTotalMem_v3020, true)                         \
  X(get_uuid, cuDeviceGetUuid_v2, PFN_cuDeviceGetUuid_v11040, true)                           \
  X(get_version, cuDriverGetVersion, PFN_cuDriverGetVersion_v2020, true)                      \
  X(get_capture, cuStreamIsCapturing, PFN_cuStreamIsCapturing_v10000, false)                  \
  X(get_memory, cuMemGetInfo_v2, PFN_cuMemGetInfo_v3020, false)                               \
  X(get_of_graphs, cuDeviceGetGraphMemAttribute, PFN_cuDeviceGetGraphMemAttribute_v11040, false) \
  X(get_of_pool, cuMemPoolGetAttribute, PFN_cuMemPoolGetAttribute_v11020, false)              \
  X(get_pointer, cuPointerGetAttributes, PFN_cuPointerGetAttributes_v7000, false)             \
  X(get_pool, cuDeviceGetMemPool, PFN_cuDeviceGetMemPool_v11020, false)                       \
  X(get_range, cuMemGetAddressRange_v2, PFN_cuMemGetAddressRange_v3020, false)
// clang-format on

constinit std::atomic<PFN_cuThreadExchangeStreamCaptureMode_v10010> exchange_mode = nullptr;
constinit std::atomic<bool> has_functions = false;

// The only way to a driver function. It goes through any other interposer, so that a GPU limiter's
// figures are the ones recorded.
template <typename Function, bool kIsAboutDevice>
class Query {
 public:
  void Find(const char* symbol) {
    function_ = reinterpret_cast<Function>(DriverDefinition(symbol));
  }

  template <typename... Arguments>
  bool operator()(Arguments... arguments) {
    const RelaxedCapture capture;
    const Function function = function_;
    return function != nullptr && (capture.is_relaxed() || kIsAboutDevice) &&
           function(arguments...) == CUDA_SUCCESS;
  }

 private:
  std::atomic<Function> function_ = nullptr;
};

#define VRAMTRACE_DEFINE_QUERY(name, symbol, Function, is_about_device) \
  constinit Query<Function, is_about_device> name;
VRAMTRACE_QUERIES(VRAMTRACE_DEFINE_QUERY)

}  // namespace

void FindFunctions() noexcept {
  if (has_functions || DriverDefinition("cuInit") == nullptr) return;
#define VRAMTRACE_FIND_QUERY(name, symbol, ...) name.Find(#symbol);
  VRAMTRACE_QUERIES(VRAMTRACE_FIND_QUERY)
  exchange_mode = reinterpret_cast<PFN_cuThreadExchangeStreamCaptureMode_v10010>(
      DriverDefinition("cuThreadExchangeStreamCaptureMode"));
  has_functions = true;
}

RelaxedCapture::RelaxedCapture() noexcept {
  FindFunctions();
  const auto exchange = exchange_mode.load();
  is_relaxed_ = exchange != nullptr && exchange(&mode_) == CUDA_SUCCESS;
}

RelaxedCapture::~RelaxedCapture() {
  if (is_relaxed_) exchange_mode.load()(&mode_);
}

std::optional<int> CurrentDevice() {
  CUdevice device = 0;
  return get_device(&device) ? std::optional(device) : std::nullopt;
}

CUcontext CurrentContext() {
  CUcontext context = nullptr;
  return get_context(&context) ? context : nullptr;
}

bool HasPrimaryContext(int device) {
  unsigned flags = 0;
  int active = 0;
  return get_state(device, &flags, &active) && active != 0;
}

bool IsCapturing(CUstream stream) {
  // The legacy stream cannot be captured, and asking about it during a capture is an error.
  if (stream == nullptr || stream == CU_STREAM_LEGACY) return false;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return get_capture(stream, &status) && status != CU_STREAM_CAPTURE_STATUS_NONE;
}

std::optional<uint64_t> FreeBytes(int device) {
  if (CurrentDevice() != device) return std::nullopt;
  size_t free = 0;
  size_t total = 0;
  return get_memory(&free, &total) ? std::optional(free) : std::nullopt;
}

Pointer Describe(CUdeviceptr address) {
  Pointer pointer;
  unsigned type = CU_MEMORYTYPE_DEVICE;
  unsigned is_managed = 0;
  std::array attributes = {CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                           CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED};
  std::array<void*, attributes.size()> values = {static_cast<void*>(&pointer.pool), &pointer.device,
                                                 &type, &is_managed};
  get_pointer(static_cast<unsigned>(attributes.size()), attributes.data(), values.data(), address);
  if (type == CU_MEMORYTYPE_HOST) pointer.memory = proto::PINNED_HOST;
  if (is_managed != 0) pointer.memory = proto::MANAGED;
  if (pointer.pool == nullptr) {
    pointer.device = CurrentDevice().value_or(0);
    pointer.pool = CurrentPool(pointer.device);
  }
  return pointer;
}

CUmemoryPool CurrentPool(int device) {
  CUmemoryPool pool = nullptr;
  return get_pool(&pool, device) ? pool : nullptr;
}

std::optional<uint64_t> ReservedBytes(CUmemoryPool pool) {
  uint64_t bytes = 0;
  const bool answered =
      pool != nullptr && get_of_pool(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes);
  return answered ? std::optional(bytes) : std::nullopt;
}

std::optional<uint64_t> GraphBytes(int device) {
  uint64_t bytes = 0;
  const bool answered = get_of_graphs(device, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &bytes);
  return answered ? std::optional(bytes) : std::nullopt;
}

uint64_t SizeOfAllocation(CUdeviceptr address) {
  CUdeviceptr base = 0;
  size_t size = 0;
  return get_range(&base, &size, address) ? size : 0;
}

uint64_t TotalBytes(int device) {
  size_t total = 0;
  return get_total(&total, device) ? total : 0;
}

int ComputeMajor(int device) {
  int major = 0;
  return get_of_device(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device) ? major : 0;
}

std::string Name(int device) {
  std::array<char, 256> name{};
  return get_name(name.data(), static_cast<int>(name.size() - 1), device) ? name.data() : "";
}

std::string Uuid(int device) {
  CUuuid uuid{};
  if (!get_uuid(&uuid, device)) return {};
  std::string text;
  for (size_t i = 0; i < sizeof uuid.bytes; ++i) {
    if (i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    std::array<char, 3> digits{};
    (void)snprintf(digits.data(), digits.size(), "%02x", static_cast<uint8_t>(uuid.bytes[i]));
    text += digits.data();
  }
  return text;
}

int Version() {
  int version = 0;
  return get_version(&version) ? version : 0;
}

}  // namespace vramtrace::preload::driver
