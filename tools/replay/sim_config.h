#ifndef VRAMTRACE_TOOLS_REPLAY_SIM_CONFIG_H_
#define VRAMTRACE_TOOLS_REPLAY_SIM_CONFIG_H_

#include <cstdint>
#include <functional>
#include <optional>

#include "tools/allocators/bfc_model.h"
#include "tools/allocators/torch_settings.h"
#include "trace_format/event.h"

namespace vramtrace {

struct AllocatorSettings {
  TorchSettings torch;
  BfcSettings tensorflow;
  BfcSettings jax;

  BfcSettings& bfc(proto::Framework framework) {
    return framework == proto::JAX ? jax : tensorflow;
  }
};

// Changes to the job's own code or surroundings.
struct JobEdits {
  bool lifts_limit = false;  // PyTorch's.
  bool stops_other_process = false;
  // Simulations run side by side, so these functions must be thread-safe.
  std::function<bool(StackId)> empties_before =
      nullptr;  // The requests before which the cache is emptied.
  std::function<bool(StackId)> releases =
      nullptr;  // The blocks that are freed after `lifetime` events.
  uint64_t lifetime = 0;
  // The sizes of requests that the job does without, once one has been refused.
  std::function<bool(uint64_t)> is_optional = nullptr;
};

// What a trace cannot settle about another run of its job.
struct Unknowns {
  bool descends = false;    // The order in which the driver hands out addresses.
  bool frees_early = true;  // See Action::kMaybeFree.
  // By how many requests deferred frees come later. If negative, they wait for nothing.
  int stream_lag = 0;
  int64_t extra_room = 0;
  std::optional<uint64_t> target_size = std::nullopt;  // PyTorch reports a failed size rounded.
  // Where events were dropped: whether the blocks from before lie as recorded, or packed anew.
  bool keeps_inherited_layout = false;
  bool empties_every_time = false;  // If not, only before the first of a run of such requests.
};

// One way in which a recorded job might be run again.
struct SimConfig {
  AllocatorSettings settings;
  std::optional<uint64_t> capacity = std::nullopt;  // Of every device.
  uint64_t overhead = 0;  // Of `capacity`, if the recorded device was overcommitted.
  JobEdits edits = {};
  Unknowns unknowns = {};
  // Takes the driver's answers from the trace, and compares every decision with the recorded one.
  bool follows_record = false;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_REPLAY_SIM_CONFIG_H_
