#include "tools/replay/simulation.h"

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "tools/allocators/bfc_model.h"
#include "tools/allocators/torch_model.h"
#include "tools/base/fan_out.h"

namespace vramtrace {
namespace {

// Only the length of expandable segments depends on it.
constexpr uint64_t kSizeOfUnknownDevice = 256 * kGiB;

uint64_t Scaled(uint64_t bytes, double factor) {
  return static_cast<uint64_t>(static_cast<double>(bytes) * factor);
}

uint64_t Shifted(uint64_t bytes, int64_t by) {
  return by < 0 ? SaturatingSub(bytes, -static_cast<uint64_t>(by)) : bytes + by;
}

// Plays one simulation's actions on models.
class Simulation {
 public:
  Simulation(const Catalog& catalog, const TraceHints& known, const SimConfig& config)
      : catalog_(catalog), hints_(known), config_(config) {}

  // False once the simulation is over.
  bool Play(const std::vector<Action>& actions) {
    for (auto action = actions.begin(); action != actions.end() && !is_over(); ++action) {
      Play(*action);
    }
    return !is_over();
  }
  SimResult Finish();

 private:
  struct Device {
    ModelDevice model;
    uint64_t recorded_size;
    uint64_t size;
    uint64_t recorded_room = 0;
    uint64_t other_process = 0;
    uint64_t held = 0;
    uint64_t peak_reserved = 0;
  };
  struct Pool {
    std::unique_ptr<AllocatorModel> model;
    Device* device = nullptr;
    proto::Framework framework = proto::PYTORCH;
    bool skips_next_limit = false;
    absl::flat_hash_set<uint32_t> deferred;
    std::deque<std::pair<Chunk*, uint64_t>> late;  // Each with the request at which it is due.
  };
  struct Block {
    Chunk* chunk = nullptr;
    Pool* pool = nullptr;
    uint64_t born = 0;
  };

  bool is_over() const { return result_.end != SimResult::kFits; }
  void Play(const Action& action);
  Device& DeviceOf(int ordinal);
  Pool& PoolOf(const Event& event) {
    return event.pool_index < pools_.size() && pools_[event.pool_index].model
               ? pools_[event.pool_index]
               : AddPool(event);
  }
  Pool& AddPool(const Event& event);
  int64_t GainOf(const Device& device) const;
  void SetRoom(Device& device, const Event& event);
  void SetLimit(const Action& action);
  AllocRequest AskOf(const Event& event) const;
  void Inherit(const Action& action);
  void Follow(const Action& action);
  void FailedRequest(const Action& action);
  void EditJobBefore(const Event& request);
  void AskDriver(const Event& event);
  void Keep(uint32_t slot, Chunk* chunk, Pool& pool, const Event& event);
  void Free(uint32_t slot);
  void FreeOrDelay(uint32_t slot);
  void FreeLate(Pool& pool, uint64_t due_by);
  void Synchronise(Pool& pool);
  void EmptyTorchCaches();
  void End(SimResult::End end, const Event& event) {
    result_.end = end;
    result_.at = event;
  }

  const Catalog& catalog_;
  const TraceHints& hints_;
  const SimConfig& config_;
  std::map<int, Device> devices_;
  std::deque<Pool> pools_;                                // By pool index.
  std::vector<Block> blocks_;                             // By slot.
  std::deque<std::pair<uint32_t, uint64_t>> to_release_;  // Slot and birth, oldest first.
  absl::flat_hash_set<uint64_t> given_up_;                // Sizes of optional requests.
  bool has_just_emptied_ = false;
  SimResult result_;
};

void Simulation::Play(const Action& action) {
  const Event& event = action.event;
  switch (action.type) {
    case Action::kRequest:
      ++result_.requests;
      return config_.follows_record ? Follow(action) : FailedRequest(action);
    case Action::kFree:
      return FreeOrDelay(action.slot);
    case Action::kMaybeFree:
      return config_.unknowns.frees_early ? FreeOrDelay(action.slot) : void();
    case Action::kDefer:
      PoolOf(event).deferred.insert(action.slot);
      return config_.unknowns.stream_lag < 0 ? Free(action.slot) : void();
    case Action::kEmptyCache:
      return PoolOf(event).model->EmptyCache(action.amount);
    case Action::kRetire:
      return PoolOf(event).model->Retire(AskOf(event).private_pool);
    case Action::kLimit:
      return SetLimit(action);
    case Action::kRoom:
      DeviceOf(event.device).recorded_room = action.amount;
      return SetRoom(DeviceOf(event.device), event);
    case Action::kOtherProcess:
      DeviceOf(event.device).other_process = action.amount;
      return;
    case Action::kAskFree: {
      const Device& device = DeviceOf(event.device);
      result_.saw_other_free_memory |= device.model.taken() != action.amount || GainOf(device) != 0;
      return;
    }
    case Action::kTargetOutside:
      return AskDriver(event);
    case Action::kInherit:
      return Inherit(action);
  }
}

Simulation::Device& Simulation::DeviceOf(int ordinal) {
  if (const auto known = devices_.find(ordinal); known != devices_.end()) return known->second;
  const proto::Device* described = catalog_.FindDevice(ordinal);
  const uint64_t size = described != nullptr && described->total_bytes() != 0
                            ? described->total_bytes()
                            : hints_.reach[ordinal].value_or(Workload::kBoundless);
  const Device device{ModelDevice(config_.unknowns.descends), size,
                      config_.capacity.value_or(size)};
  return devices_.emplace(ordinal, device).first->second;
}

Simulation::Pool& Simulation::AddPool(const Event& event) {
  if (event.pool_index >= pools_.size()) pools_.resize(event.pool_index + 1);
  Pool& pool = pools_[event.pool_index];
  Device& device = DeviceOf(event.device);
  pool.device = &device;
  pool.framework = catalog_.pool_table().pool(event.pool_index).framework;
  const AllocatorSettings& settings = config_.settings;
  if (pool.framework != proto::PYTORCH) {
    pool.model = std::make_unique<BfcModel>(
        device.model, pool.framework == proto::JAX ? settings.jax : settings.tensorflow);
    return pool;
  }
  const uint64_t size = device.size < Workload::kBoundless ? device.size : kSizeOfUnknownDevice;
  pool.model = std::make_unique<TorchModel>(device.model, settings.torch, size,
                                            [this, &pool] { Synchronise(pool); });
  // The first limit in the trace is then the option's, and later ones are the job's own calls.
  pool.skips_next_limit =
      TorchOptions(catalog_.process()).Get("per_process_memory_fraction").has_value();
  if (const double fraction = settings.torch.fraction.value_or(1);
      fraction < 1 && !config_.edits.lifts_limit) {
    pool.model->set_limit(Scaled(device.size, fraction));
  }
  return pool;
}

int64_t Simulation::GainOf(const Device& device) const {
  return static_cast<int64_t>(device.size - device.recorded_size +
                              (config_.edits.stops_other_process ? device.other_process : 0)) +
         config_.unknowns.extra_room;
}

void Simulation::SetRoom(Device& device, const Event& event) {
  if (config_.follows_record) return;
  const uint64_t outside = Workload::kBoundless - device.recorded_room;
  device.model.set_room(hints_.is_overcommitted
                            ? SaturatingSub(device.size, config_.overhead + outside)
                            : Shifted(device.recorded_room, GainOf(device)));
  // Something outside the pools got memory here that they would have kept from it.
  if (device.model.taken() > device.model.room()) {
    result_.overfull = SaturatingSub(device.held, device.model.room());
    End(SimResult::kFails, event);
  }
}

void Simulation::SetLimit(const Action& action) {
  Pool& pool = PoolOf(action.event);
  if (std::exchange(pool.skips_next_limit, false)) return;
  const Device& device = *pool.device;
  const uint64_t recorded = action.event.size;
  const uint64_t scaled = device.size == device.recorded_size
                              ? recorded
                              : Scaled(recorded, static_cast<double>(device.size) /
                                                     static_cast<double>(device.recorded_size));
  if (pool.framework == proto::PYTORCH) {
    const bool is_none =
        recorded == 0 || recorded >= device.recorded_size || config_.edits.lifts_limit;
    return pool.model->set_limit(is_none ? std::nullopt : std::optional(scaled));
  }
  const bool is_jax = pool.framework == proto::JAX;
  const BfcSettings& settings = is_jax ? config_.settings.jax : config_.settings.tensorflow;
  uint64_t limit = is_jax ? scaled : recorded;
  if (action.amount != 0) limit = Shifted(recorded, GainOf(device));
  if (settings.fraction) limit = Scaled(device.size, *settings.fraction);
  pool.model->set_limit(settings.limit.value_or(limit));
}

AllocRequest Simulation::AskOf(const Event& event) const {
  const proto::Origin& origin = catalog_.origin(event.origin);
  return {event.size, origin.stream(), origin.private_pool()};
}

void Simulation::Inherit(const Action& action) {
  const Event& event = action.event;
  Pool& pool = PoolOf(event);
  result_.began_mid_run = true;
  if (!config_.follows_record && !config_.unknowns.keeps_inherited_layout) {
    if (event.kind == proto::ALLOC) FailedRequest(action);
  } else if (event.kind != proto::ALLOC) {
    pool.model->AdoptSegment(AskOf(event), event.address, event.kind == proto::MAP);
  } else if (Chunk* chunk = pool.model->AdoptBlock(event.address, event.held())) {
    Keep(action.slot, chunk, pool, event);
  } else {
    End(SimResult::kDiverges, event);
  }
}

// The driver gives exactly as much as the pool is known to have had afterwards.
void Simulation::Follow(const Action& action) {
  const Event& event = action.event;
  Pool& pool = PoolOf(event);
  ModelDevice& driver = pool.device->model;
  driver.set_room(driver.taken() - pool.model->reserved() + action.amount);
  driver.ForceAddress(event.address);
  Chunk* chunk = pool.model->Allocate(AskOf(event));
  const bool agrees =
      event.kind == proto::FAILURE
          ? chunk == nullptr
          : chunk != nullptr && chunk->address == event.address && chunk->size == event.held();
  if (!agrees || pool.model->reserved() != action.amount) return End(SimResult::kDiverges, event);
  if (chunk != nullptr) Keep(action.slot, chunk, pool, event);
}

void Simulation::FailedRequest(const Action& action) {
  const Event& event = action.event;
  Pool& pool = PoolOf(event);
  AllocatorModel& model = *pool.model;
  EditJobBefore(event);
  const bool is_goal = hints_.target_failure && hints_.target_failure->index == event.index &&
                       hints_.projected.empty();
  AllocRequest ask = AskOf(event);
  if (is_goal) ask.size = config_.unknowns.target_size.value_or(ask.size);
  FreeLate(pool, result_.requests);
  const uint64_t releases = model.releases();
  Chunk* chunk = !given_up_.empty() && given_up_.contains(ask.size) ? nullptr : model.Allocate(ask);
  if (model.releases() != releases) Synchronise(pool);
  if (chunk == nullptr && config_.edits.is_optional && config_.edits.is_optional(ask.size)) {
    given_up_.insert(ask.size);
    if (action.slot >= blocks_.size()) blocks_.resize(action.slot + 1);
    blocks_[action.slot] = {nullptr, &pool, event.index};
    return;
  }
  if (event.kind == proto::FAILURE && !is_goal) {
    if (chunk == nullptr) return;
    result_.served_refused_request = true;
    return model.Free(chunk);
  }
  if (chunk != nullptr) Keep(is_goal ? blocks_.size() : action.slot, chunk, pool, event);
  if (chunk != nullptr && !is_goal) return;
  model.EmptyCache(0);
  result_.room_left = std::max(model.headroom(), model.LargestHole(ask));
  if (chunk == nullptr) {
    result_.overfull = SaturatingSub(
        ask.size, model.headroom() + SaturatingSub(model.reserved(), pool.device->held));
  }
  End(chunk != nullptr ? SimResult::kGetsPast : SimResult::kFails, event);
}

void Simulation::EditJobBefore(const Event& request) {
  for (;
       !to_release_.empty() && request.index - to_release_.front().second > config_.edits.lifetime;
       to_release_.pop_front()) {
    const auto [slot, born] = to_release_.front();
    if (blocks_[slot].born == born) Free(slot);
  }
  if (!config_.edits.empties_before) return;
  const bool is_on_line = config_.edits.empties_before(request.stack);
  const bool was_on_line = std::exchange(has_just_emptied_, is_on_line);
  if (is_on_line && (config_.unknowns.empties_every_time || !was_on_line)) EmptyTorchCaches();
}

void Simulation::AskDriver(const Event& event) {
  if (config_.follows_record) return;
  EditJobBefore(event);
  const Device& device = DeviceOf(event.device);
  const bool is_served = event.size != 0 && event.size <= device.model.free();
  result_.room_left = device.model.free() - (is_served ? event.size : 0);
  result_.overfull = SaturatingSub(event.size, SaturatingSub(device.model.room(), device.held));
  End(is_served ? SimResult::kGetsPast : SimResult::kFails, event);
}

void Simulation::Keep(uint32_t slot, Chunk* chunk, Pool& pool, const Event& event) {
  if (slot >= blocks_.size()) blocks_.resize(slot + 1);
  blocks_[slot] = {chunk, &pool, event.index};
  Device& device = *pool.device;
  device.held += chunk->size;
  device.peak_reserved = std::max(device.peak_reserved, device.model.taken());
  if (config_.edits.releases && config_.edits.releases(event.stack))
    to_release_.emplace_back(slot, event.index);
}

void Simulation::Free(uint32_t slot) {
  Block& block = blocks_[slot];
  if (!block.pool->deferred.empty()) block.pool->deferred.erase(slot);
  if (block.chunk == nullptr) return;
  block.pool->device->held -= block.chunk->size;
  block.pool->model->Free(std::exchange(block.chunk, nullptr));
}

void Simulation::FreeOrDelay(uint32_t slot) {
  Block& block = blocks_[slot];
  if (config_.unknowns.stream_lag <= 0 || block.pool->deferred.erase(slot) == 0 ||
      block.chunk == nullptr) {
    return Free(slot);
  }
  block.pool->late.emplace_back(std::exchange(block.chunk, nullptr),
                                result_.requests + 1 + config_.unknowns.stream_lag);
}

void Simulation::FreeLate(Pool& pool, uint64_t due_by) {
  for (; !pool.late.empty() && pool.late.front().second <= due_by; pool.late.pop_front()) {
    pool.device->held -= pool.late.front().first->size;
    pool.model->Free(pool.late.front().first);
  }
}

void Simulation::Synchronise(Pool& pool) {
  for (const uint32_t slot : std::exchange(pool.deferred, {})) Free(slot);
  FreeLate(pool, UINT64_MAX);
}

void Simulation::EmptyTorchCaches() {
  for (const Pool& pool : pools_) {
    if (pool.model && pool.framework == proto::PYTORCH) pool.model->EmptyCache(0);
  }
}

SimResult Simulation::Finish() {
  for (const Pool& pool : pools_) result_.retries += pool.model ? pool.model->retries() : 0;
  for (const auto& [ordinal, device] : devices_) {
    if (hints_.target_failure ? hints_.target_failure->device == ordinal
                              : device.peak_reserved > result_.peak_reserved) {
      result_.peak_reserved = device.peak_reserved;
    }
  }
  return result_;
}

}  // namespace

std::vector<SimResult> Simulate(TraceReader& trace, const TraceHints& known,
                                std::span<const SimConfig> configs) {
  std::deque<Simulation> simulations;
  for (const SimConfig& config : configs) simulations.emplace_back(trace.catalog(), known, config);
  Workload script(trace, known);
  using Actions = std::vector<Action>;
  const auto play = [&](size_t number, const Actions& actions) {
    return simulations[number].Play(actions);
  };
  FanOut<Actions>(std::bind_front(&Workload::Next, &script), simulations.size(), play).Run();
  std::vector<SimResult> results;
  results.reserve(simulations.size());
  for (Simulation& simulation : simulations) results.push_back(simulation.Finish());
  return results;
}

}  // namespace vramtrace
