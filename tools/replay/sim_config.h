#ifndef VRAMTRACE_TOOLS_REPLAY_SIM_CONFIG_H_
#define VRAMTRACE_TOOLS_REPLAY_SIM_CONFIG_H_

#include <cstdint>
#include <functional>
#include <optional>

#include "tools/allocators/bfc_model.h"
#include "tools/allocators/torch_settings.h"
#include "tools/model/sim_result.h"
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

// One way in which a recorded job might be run again.
struct SimConfig {
  AllocatorSettings settings;
  std::optional<uint64_t> capacity = std::nullopt;  // Of every device.
  bool lifts_limit = false;                         // PyTorch's.
  bool stops_other_process = false;
  // Trials run side by side, so these two must be thread-safe.
  // The requests before which the job empties its cache.
  std::function<bool(StackId)> empties_before = nullptr;
  // The blocks that the job lets go once they are `lifetime` events old.
  std::function<bool(StackId)> releases = nullptr;
  uint64_t lifetime = 0;

  // What a trace cannot settle about another run.
  bool descends = false;
  bool frees_early = true;  // See Action::kMaybeFree.
  // By how many requests deferred frees come later. If negative, they wait for nothing.
  int stream_lag = 0;
  int64_t extra_room = 0;
  std::optional<uint64_t> target_size = std::nullopt;  // PyTorch reports a failure's only as rounded.
  bool empties_every_time = false;  // If not, only before the first of a run of such requests.

  // Takes the driver's answers from the trace, and compares every decision with the recorded one.
  bool follows_record = false;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_REPLAY_SIM_CONFIG_H_
