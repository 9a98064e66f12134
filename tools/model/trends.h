#ifndef VRAMTRACE_TOOLS_MODEL_TRENDS_H_
#define VRAMTRACE_TOOLS_MODEL_TRENDS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "tools/model/call_site.h"
#include "tools/model/holders.h"
#include "trace_format/peak_finder.h"

// What only a pass over a whole trace shows.
namespace vramtrace {

struct WorkloadTraits {
  bool shares_memory = false;  // By IPC, or through a pool of the job's own.
  bool maps_pages = false;
  bool defers_frees = false;
  bool addresses_descend = false;
  uint64_t backward_passes = 0;
  uint64_t last_request = 0;  // Its event.
  uint64_t largest_segment = 0;
};

// One pass through the job's main loop or, in a long run, several.
struct Step {
  uint64_t number = 0;  // From 0.
  EventTime start;
  uint64_t floor = 0;  // Live at its start.
  uint64_t peak = 0;
  uint64_t peak_step = 0;
  uint64_t reserved = 0;  // At its start.
  bool frees = false;
  // One of its first activations, which shows the size of its batch. Zero if none has a shape.
  uint64_t batch_bytes = 0;
  OriginId batch_origin = 0;
};

struct Spike {
  uint64_t step = 0;
  uint64_t bytes = 0;
  uint64_t usual_bytes = 0;
  // The same activation in that step, and at its largest in the others.
  std::optional<TensorType> tensor = std::nullopt;
  std::optional<TensorType> usual_tensor = std::nullopt;
};

// Memory that only Python's cycle collector freed.
struct GcFreed {
  CallSite site;
  uint64_t bytes = 0;  // In the largest collection.
  uint64_t collections = 0;
};

struct LeakingLine {
  CallSite site;
  uint64_t bytes = 0;
  uint64_t bytes_per_step = 0;
  std::vector<StackId> stacks = {};
};

struct Leak {
  std::vector<LeakingLine> lines;  // Never empty; fastest first.
  std::vector<StackId> stacks;     // Ascending.
  uint64_t bytes = 0;
  uint64_t bytes_per_step = 0;
  uint64_t events_per_step = 0;
  bool keeps_graph = false;
  bool is_one_growing_block = false;
  std::optional<uint64_t> runs_out_at_step;
  std::vector<HeldGroup> held_by = {};  // Of the leaked blocks alone; largest first.
};

// How memory behaves from one step of the job's main loop to the next.
struct Trends {
  std::optional<uint64_t> step_count;  // Nothing if no loop was found.
  std::vector<Step> steps;
  std::optional<Leak> leak;
  std::optional<Spike> spike;
  std::optional<GcFreed> gc_freed;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_MODEL_TRENDS_H_
