#include "preload/pools/bfc_adapter.h"

#include <array>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <mutex>
#include <string_view>
#include <vector>

#include "preload/core/driver_queries.h"
#include "preload/core/no_fork.h"
#include "preload/core/package_version.h"
#include "preload/core/pool_growth.h"
#include "preload/core/recorder.h"
#include "preload/core/recording.h"
#include "preload/core/services.h"
#include "preload/core/unwinder.h"
#include "preload/pools/bfc_binary.h"
#include "preload/pools/patch.h"
#include "preload/stacks/capture.h"

namespace vramtrace::preload::bfc {
namespace {

struct Host {
  proto::Framework framework;
  const char* library;
  const char* package;
  const char* unknown_layout;
};
constexpr std::array kHosts = {
    Host{proto::TENSORFLOW, "libtensorflow_framework.so", "tensorflow",
         "this TensorFlow's allocator has a layout that we do not know"},
    Host{proto::JAX, "xla_cuda_plugin.so", "jaxlib",
         "this JAX's allocator has a layout that we do not know"},
};

struct Class {
  Vtable vtable;
  proto::Framework framework;
  Annotations annotations;
  const Class* next;
};

// Our wrappers lie outside the allocator's own lock, so this one keeps the trace in the allocator's
// order. An allocation may wait ten seconds for a free, so whoever waits here gives up much sooner.
class OrderingLock {
 public:
  std::unique_lock<std::timed_mutex> Take() {
    constexpr std::chrono::milliseconds kPatience(100);
    std::unique_lock turn(mutex_, std::try_to_lock);
    if (!turn && !is_stalled_) (void)turn.try_lock_for(kPatience);
    is_stalled_.store(!turn, std::memory_order_relaxed);
    return turn;
  }

 private:
  std::timed_mutex mutex_;
  std::atomic<bool> is_stalled_ = false;
};

struct Pool {
  const void* object;
  bool is_on_gpu;
  Pool* next;
  OrderingLock turns = {};
  std::atomic<int> device = -1;  // Known once it has asked the driver for something.
};

// Both lists only grow, so they are read without a lock.
constinit std::atomic<const Class*> classes = nullptr;
constinit std::atomic<Pool*> pools = nullptr;

const Class& ClassOf(const void* object) {
  const Class* type = classes;
  // A class from another library inherits our wrappers, and their originals, from its base.
  while (type->next != nullptr && !type->vtable.IsOf(object)) type = type->next;
  return *type;
}

Pool* FindPool(const void* object) {
  Pool* pool = pools;
  while (pool != nullptr && pool->object != object) pool = pool->next;
  return pool;
}

// Those of host memory have names like "gpu_host_bfc".
Pool& PoolOf(const Class& type, void* object) {
  if (Pool* known = FindPool(object)) return *known;
  const bool is_on_gpu = type.vtable.Name(object).starts_with("GPU_");
  if (is_on_gpu) {
    LoadDependencies();
    services::PrepareInterposersFor(reinterpret_cast<const void*>(type.vtable.original_allocate()));
  }
  static constinit std::mutex adding;
  const NoFork no_fork;
  const std::lock_guard lock(adding);
  if (Pool* known = FindPool(object)) return *known;
  pools = new Pool{object, is_on_gpu, pools};
  return *pools;
}

records::Origin OriginOf(const Class& type, const Pool& pool) {
  return PoolOrigin(type.framework, pool.device, reinterpret_cast<uintptr_t>(pool.object));
}

// The number in a pool's name is not the device's where TensorFlow was given only some GPUs.
void RecordGrowth(const Class& type, Pool& pool, void* object, const PoolGrowthScope& growth,
                  StackId stack) {
  const bool is_first = pool.device < 0;
  if (growth.device || is_first) {
    pool.device = growth.device ? *growth.device : driver::CurrentDevice().value_or(0);
  }
  const records::Origin origin = OriginOf(type, pool);
  WriteDeviceMetadata(origin.device);
  if (growth.granted_address != 0) {
    Record([&](Recording& recording) {
      recording.AdoptSegment(origin, growth.granted_address, stack);
    });
  }
  const std::optional<uint64_t> limit = type.vtable.Limit(object);
  bool is_new = false;
  WithRecorder([&](Recording& recording) {
    const Event* stated = recording.Find(origin, proto::LIMIT, 0);
    is_new = limit && (stated == nullptr || stated->size != *limit);
  });
  if (!is_new || !limit) return;
  // Who else was on the device now may have decided the pool's size for good.
  SampleDevice(origin.device);
  Record(
      [&](Recording& recording) { recording.Add(origin, {.kind = proto::LIMIT, .size = *limit}); });
}

void* Allocate(void* object, size_t alignment, size_t size, const Attributes& attributes) {
  const Class& type = ClassOf(object);
  Pool& pool = PoolOf(type, object);
  const auto call = [&] {
    return type.vtable.original_allocate()(object, alignment, size, attributes);
  };
  if (!pool.is_on_gpu || size == 0) return call();

  std::string name;
  const Operation operation = type.annotations.Current(name);
  const OperationScope working_on(operation);
  const StackId stack = CaptureStack();
  const LockScope scope;
  const auto turn = pool.turns.Take();
  void* address = nullptr;
  {
    PoolGrowthScope growth;
    address = call();
    if (growth.device || pool.device < 0) RecordGrowth(type, pool, object, growth, stack);
  }
  const records::Origin origin = OriginOf(type, pool);
  const uint64_t chunk = address != nullptr ? type.vtable.ChunkSize(object, address) : 0;
  Record([&](Recording& recording) {
    if (!operation.name.empty())
      recording.AddIfChanged(origin, {.kind = proto::STEP, .size = operation.step});
    if (address == nullptr) return;
    recording.Add(origin,
                  {proto::ALLOC, reinterpret_cast<uintptr_t>(address), size, chunk - size, stack});
  });
  if (address == nullptr) {
    RecordFailure(origin, size, attributes.retry_on_failure ? proto::FINAL : proto::OPTIONAL);
  }
  return address;
}

void Deallocate(void* object, void* address) {
  const Class& type = ClassOf(object);
  Pool* pool = FindPool(object);
  const LockScope scope;
  std::unique_lock<std::timed_mutex> turn;
  if (pool != nullptr && pool->is_on_gpu) {
    turn = pool->turns.Take();
    RecordIfStarted([&](Recording& recording) {
      recording.Add(OriginOf(type, *pool), {proto::FREE, reinterpret_cast<uintptr_t>(address)});
    });
  }
  type.vtable.original_deallocate()(object, address);
}

bool Intercept(const Host& host, const Module& module) {
  const std::vector<void**> found = VtablesOf(module, "N3tsl12BFCAllocatorE");
  std::vector<Vtable> vtables;
  for (void** slots : found) {
    const std::optional<Vtable> vtable = Vtable::Recognise(slots);
    if (!vtable) return false;
    vtables.push_back(*vtable);
  }
  // Our wrappers must outlive no library that they call into.
  if (vtables.empty() || !Load(module.path.c_str())) return false;
  PrimeUnwinder();
  const Annotations annotations(module);
  for (const Vtable& vtable : vtables) {
    classes = new Class{vtable, host.framework, annotations, classes};
    if (!vtable.Intercept(module, Allocate, Deallocate)) return false;
  }
  return true;
}

}  // namespace

void Discover() {
  static constinit std::array<bool, kHosts.size()> has_tried{};
  for (size_t i = 0; i < kHosts.size(); ++i) {
    const Host& host = kHosts[i];
    const std::optional<Module> module = has_tried[i] ? std::nullopt : ModuleNamed(host.library);
    if (!module) continue;
    has_tried[i] = true;
    NoteComponent(NameOf(host.framework), PackageVersion(module->path, host.package));
    if (!Intercept(host, *module)) NoteGap(proto::Gap::POOL_UNSEEN, host.unknown_layout);
  }
}

}  // namespace vramtrace::preload::bfc
