#include "preload/hooks/driver_layer.h"

#include <cuda.h>
#include <driver_types.h>

#include "preload/driver_queries.h"
#include "preload/pools/torch_adapter.h"
#include "preload/surroundings.h"

namespace vramtrace::preload {
namespace {

static_assert(int{CUDA_ERROR_OUT_OF_MEMORY} == int{cudaErrorMemoryAllocation});

define::Origin OriginOf(const Call& call, int device) {
  return {.layer = proto::DRIVER, .api = call.api, .device = device};
}

}  // namespace

void AddDriverEvent(Recording& recording, const Call& call, int device,
                    const Observation& observation) {
  recording.Add(OriginOf(call, device), observation);
  torch::OnDriverEvent(recording, call.caller, device, observation);
}

void RecordRequest(const Call& call, int device, int result, const Observation& granted) noexcept {
  if (result == CUDA_SUCCESS && granted.size != 0) {
    DescribeSurroundings(device);
    Record([&](Recording& recording) {
      AddDriverEvent(recording, call, device, granted);
      if (granted.kind == proto::HANDLE_CREATE) recording.handle_uses()[granted.address] = 1;
    });
  } else if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    DescribeSurroundings(device);
    const std::optional<uint64_t> free_bytes = driver::FreeBytes(device);
    Record([&](Recording& recording) {
      recording.AddFailure(OriginOf(call, device), granted.size, free_bytes);
    });
  }
}

std::optional<Event> Release::End(Recording& recording, proto::Kind kind, uint64_t address) {
  const Event* live = recording.live().Find(proto::DRIVER, KindEndedBy(kind), address);
  if (live == nullptr) return std::nullopt;
  const Event ended = ended_.emplace_back(*live);
  AddDriverEvent(recording, call_, ended.device, {.kind = kind, .address = address});
  return ended;
}

void Release::DropHandleUse(Recording& recording, uint64_t handle) {
  auto& uses = recording.handle_uses();
  if (!uses.contains(handle)) return;
  dropped_handles_.push_back(handle);
  if (--uses[handle] > 0) return;
  uses.erase(handle);
  End(recording, proto::HANDLE_DESTROY, handle);
}

void Release::Undo() noexcept {
  RecordIfStarted([this](Recording& recording) {
    for (const uint64_t handle : dropped_handles_) ++recording.handle_uses()[handle];
    for (auto event = ended_.rbegin(); event != ended_.rend(); ++event) {
      AddDriverEvent(recording, call_, event->device,
                     {event->kind, event->address, event->size, event->extra});
    }
  });
}

}  // namespace vramtrace::preload
