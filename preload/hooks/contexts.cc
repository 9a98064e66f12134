#include "preload/hooks/contexts.h"

#include <map>
#include <set>
#include <vector>

#include "preload/core/driver_queries.h"
#include "preload/core/lock_scope.h"
#include "preload/core/recorder.h"
#include "preload/core/services.h"
#include "preload/hooks/driver_layer.h"

namespace vramtrace::preload {
namespace {

struct Contexts {
  // Any other is its device's primary context, or a green one, which allocates in that.
  std::set<CUcontext> created;
  struct Owned {
    uint64_t event;     // Tells it from a later event at the same address.
    CUcontext context;  // Null for the primary one.
  };
  tsl::robin_map<uint64_t, Owned, WordHash> owners;
  size_t size_to_prune_at = 1024;
};

const Event* LiveAt(Recording& recording, uint64_t address) {
  const Event* block = recording.live().Find(proto::DRIVER, proto::ALLOC, address);
  return block != nullptr ? block
                          : recording.live().Find(proto::DRIVER, proto::HANDLE_CREATE, address);
}

// Drops the entries whose memory has been freed.
void Prune(Recording& recording, Contexts& contexts) {
  for (auto owner = contexts.owners.begin(); owner != contexts.owners.end();) {
    const Event* live = LiveAt(recording, owner->first);
    const bool is_live = live != nullptr && live->index == owner->second.event;
    owner = is_live ? std::next(owner) : contexts.owners.erase(owner);
  }
  contexts.size_to_prune_at = std::max(contexts.size_to_prune_at, 2 * contexts.owners.size());
}

// This comes after the real call, since only then is it known that the context has gone.
template <typename Belongs>
void EndMemoryOf(const Call& call, Belongs belongs) {
  RecordIfStarted([&](Recording& recording) {
    Contexts& contexts = recording.state<Contexts>();
    Prune(recording, contexts);
    std::map<uint64_t, Event> in_order;
    for (const auto& [address, owned] : contexts.owners) {
      const Event& live = *LiveAt(recording, address);
      if (belongs(owned.context, live.device)) in_order[live.index] = live;
    }
    Release release(call);
    for (const auto& [index, live] : in_order) {
      release.End(recording, live.kind == proto::ALLOC ? proto::FREE : proto::HANDLE_DESTROY,
                  live.address);
    }
  });
}

void EndPrimary(const Call& call, CUdevice device) {
  EndMemoryOf(call, [device](CUcontext owner, int at) { return owner == nullptr && at == device; });
}

}  // namespace

void NoteOwner(Recording& recording, uint64_t address, CUcontext context) {
  const Event* live = LiveAt(recording, address);
  if (live == nullptr) return;
  Contexts& contexts = recording.state<Contexts>();
  contexts.owners[address] = {live->index, contexts.created.contains(context) ? context : nullptr};
  if (contexts.owners.size() > contexts.size_to_prune_at) Prune(recording, contexts);
}

NewContext::NewContext(const Call& call, CUdevice device) noexcept
    : origin_(OriginOf(call, proto::ON_DEVICE, device)) {
  // Before there is a context, so that CUPTI reports the modules that it loads.
  if (!LockScope::IsActive()) LoadDependencies();
  sample_afterwards_ = services::BeforeNewContext(device);
}

CUresult NewContext::Settle(CUresult result, const CUcontext* created) noexcept {
  if (!Succeeded(result, origin_, 0)) return result;
  WriteDeviceMetadata(origin_.device);
  if (created != nullptr) {
    WithRecorder(
        [&](Recording& recording) { recording.state<Contexts>().created.insert(*created); });
  }
  if (sample_afterwards_) sample_afterwards_();
  return result;
}

CUresult OnRetainPrimary(const Call& call, PFN_cuDevicePrimaryCtxRetain_v7000 real,
                         CUcontext* context, CUdevice device) {
  services::DiscoverPools();
  if (driver::HasPrimaryContext(device)) return real(context, device);
  NewContext making(call, device);
  return making.Settle(real(context, device), nullptr);
}

CUresult OnReleasePrimary(const Call& call, PFN_cuDevicePrimaryCtxRelease_v11000 real,
                          CUdevice device) {
  const CUresult result = real(device);
  if (result == CUDA_SUCCESS && !driver::HasPrimaryContext(device)) EndPrimary(call, device);
  return result;
}

CUresult OnResetPrimary(const Call& call, PFN_cuDevicePrimaryCtxReset_v11000 real,
                        CUdevice device) {
  const CUresult result = real(device);
  if (result == CUDA_SUCCESS) EndPrimary(call, device);
  return result;
}

CUresult OnDestroyContext(const Call& call, PFN_cuCtxDestroy_v4000 real, CUcontext context) {
  const CUresult result = real(context);
  if (result != CUDA_SUCCESS) return result;
  EndMemoryOf(call, [context](CUcontext owner, int /*device*/) { return owner == context; });
  WithRecorderIfStarted(
      [&](Recording& recording) { recording.state<Contexts>().created.erase(context); });
  return result;
}

}  // namespace vramtrace::preload
