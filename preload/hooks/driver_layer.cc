#include "preload/hooks/driver_layer.h"

#include <driver_types.h>

#include <ranges>

#include "preload/core/driver_queries.h"
#include "preload/core/pool_growth.h"
#include "preload/core/services.h"
#include "preload/hooks/contexts.h"
#include "preload/stacks/capture.h"

namespace vramtrace::preload {
namespace {

static_assert(int{CUDA_ERROR_OUT_OF_MEMORY} == int{cudaErrorMemoryAllocation});

struct Uses {
  tsl::robin_map<uint64_t, int, WordHash> counts;
};

}  // namespace

records::Origin OriginOf(const Call& call, proto::Memory memory, std::optional<int> device) {
  return {.layer = proto::DRIVER,
          .api = call.api,
          // There is no current context if the device had no room even for that.
          .device = device ? *device : driver::CurrentDevice().value_or(0),
          .memory = memory};
}

void AddHookedEvent(Recording& recording, const Call& call, const records::Origin& origin,
                    const Observation& observation) {
  services::BeforeHookedEvent(recording, origin, observation);
  recording.Add(origin, observation);
  if (PoolGrowthScope* growth = PoolGrowthScope::Current();
      growth != nullptr && (observation.kind == proto::ALLOC || observation.kind == proto::MAP)) {
    growth->device = origin.device;
    growth->granted_address = observation.address;
  }
  if (origin.layer == proto::DRIVER && origin.memory == proto::ON_DEVICE) {
    services::AfterDriverEvent(recording, call.caller, origin.device, observation);
  }
}

bool Succeeded(int result, const records::Origin& origin, uint64_t size) noexcept {
  if (result == CUDA_ERROR_OUT_OF_MEMORY && CallScope::ClaimFailure()) RecordFailure(origin, size);
  return result == CUDA_SUCCESS;
}

void RecordRequest(const Call& call, const records::Origin& origin, int result,
                   Observation granted) noexcept {
  if (!Succeeded(result, origin, granted.size) || granted.size == 0) return;
  WriteDeviceMetadata(origin.device);
  if (granted.kind == proto::ALLOC && origin.memory == proto::ON_DEVICE) {
    granted.extra = DriverBytesFor(granted.size + granted.extra) - granted.size;
  }
  granted.stack = CaptureStackFor(origin);
  CUcontext context = driver::CurrentContext();
  Record([&](Recording& recording) {
    AddHookedEvent(recording, call, origin, granted);
    NoteOwner(recording, granted.address, context);
  });
  SampleDeviceIfDue(origin.device);
}

std::optional<Event> Release::End(Recording& recording, proto::Kind kind, uint64_t address) {
  const Event* found = recording.live().Find(proto::DRIVER, KindEndedBy(kind), address);
  if (found == nullptr) return std::nullopt;
  const Event live = *found;
  Add(recording, OriginOf(call_, static_cast<proto::Memory>(live.memory), live.device), kind, live);
  return live;
}

void Release::EndBlock(Recording& recording, const records::Origin& pool, uint64_t address) {
  if (const Event* live = recording.Find(pool, proto::ALLOC, address)) {
    Add(recording, pool, proto::FREE, *live);
  }
}

void Release::Add(Recording& recording, const records::Origin& origin, proto::Kind kind,
                  Event live) {
  ended_.push_back({origin, {live.kind, live.address, live.size, live.extra, live.stack}});
  AddHookedEvent(recording, call_, origin, {.kind = kind, .address = live.address});
}

void Release::AddUse(Recording& recording, uint64_t key) { ++recording.state<Uses>().counts[key]; }

void Release::DropUse(Recording& recording, proto::Kind kind, uint64_t key) {
  auto& counts = recording.state<Uses>().counts;
  if (!counts.contains(key)) return;
  dropped_uses_.push_back(key);
  if (--counts[key] > 0) return;
  counts.erase(key);
  End(recording, kind, key);
}

void Release::Undo() noexcept {
  RecordIfStarted([this](Recording& recording) {
    for (const uint64_t key : dropped_uses_) AddUse(recording, key);
    for (const Ended& ended : std::views::reverse(ended_)) {
      AddHookedEvent(recording, call_, ended.origin, ended.observation);
    }
  });
}

}  // namespace vramtrace::preload
