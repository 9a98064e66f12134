#include "preload/pools/pjrt.h"

#include <array>
#include <atomic>
#include <cstddef>
#include <new>

#include "preload/core/modules.h"
#include "preload/core/settings.h"
#include "preload/pools/discovery.h"
#include "preload/pools/patch.h"
#include "preload/stacks/capture.h"

namespace vramtrace::preload::pjrt {
namespace {

// The start of PJRT_Api, from pjrt_c_api.h. Within a major version it only grows.
struct Api {
  size_t size;
  void* extensions;
  size_t version_size;
  void* version_extensions;
  int major;
  int minor;
  std::array<void*, 70> functions;
};
constexpr size_t kCompile = 20;
constexpr size_t kBufferFromHost = 22;
constexpr size_t kExecute = 55;
constexpr size_t kCopyToDevice = 69;

using Function = void* (*)(void* arguments);
constinit std::atomic<Api* (*)()> get_api = nullptr;

template <size_t kSlot>
class Wrapper {
 public:
  static void Install(const Module& module, Api& api) {
    void*& slot = api.functions[kSlot];
    if (slot == nullptr || IsOurs(slot)) return;
    original_ = reinterpret_cast<Function>(slot);
    Overwrite(module, slot, reinterpret_cast<void*>(Call));
  }

 private:
  static void* Call(void* arguments) {
    HandStackToHelpers();
    return original_(arguments);
  }

  static inline Function original_ = nullptr;
};

void Intercept(Api& api) noexcept try {
  const std::optional<Module> module = ModuleAt(&api);
  if (!module || api.size < sizeof(Api) || api.major != 0) return;
  Wrapper<kCompile>::Install(*module, api);
  Wrapper<kBufferFromHost>::Install(*module, api);
  Wrapper<kExecute>::Install(*module, api);
  Wrapper<kCopyToDevice>::Install(*module, api);
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): those threads go without stacks.
}

Api* GetApi() {
  Api* api = get_api.load()();
  DiscoverPools();
  if (api != nullptr) Intercept(*api);
  return api;
}

}  // namespace

void* WrapEntryPoint(void* entry_point) noexcept try {
  const std::optional<Module> plugin = ModuleAt(entry_point);
  if (GetSettings().disabled || !plugin || !plugin->path.ends_with("/xla_cuda_plugin.so")) {
    return entry_point;
  }
  // With the plugins of two CUDA releases installed, only the first is ours.
  const auto wanted = reinterpret_cast<Api* (*)()>(entry_point);
  Api* (*held)() = nullptr;
  const bool is_ours = get_api.compare_exchange_strong(held, wanted) || held == wanted;
  return is_ours ? reinterpret_cast<void*>(GetApi) : entry_point;
} catch (const std::bad_alloc&) {
  return entry_point;
}

}  // namespace vramtrace::preload::pjrt
