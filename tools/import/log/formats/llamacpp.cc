#include <algorithm>
#include <array>

#include "tools/import/log/formats/formats.h"

namespace vramtrace::logs {
namespace {

constexpr LogSource kLlamaCpp = {.name = "llama.cpp",
                                 .to_need_less = FixKind::kLlamaCppOffloadLess,
                                 .usual_command = "llama-server ARGUMENTS"};

void ReadRefusal(const Match& match, ProcessParser& parser) {
  ParsedOom& oom = parser.Begin(kLlamaCpp, match);
  oom.request = match.Size(0);
  oom.device = match.Device(1);
  const DeviceFacts& device = parser.aggregator().device(oom.device);
  if (!device.free_at_start) return;
  oom.live = oom.reserved = device.loaded.value_or(0);
  oom.free = SaturatingSub(*device.free_at_start, device.loaded.value_or(0));
}

// This follows the refusal, with its exact size.
void ReadBuffer(const Match& match, ProcessParser& parser) {
  ParsedOom& oom = parser.Continue(kLlamaCpp, match);
  oom.device = match.Device(0);
  if (!oom.request || Agrees(match.Size(1).value_or(0), *oom.request)) {
    oom.request = match.Size(1);
  }
}

void ReadGivingUp(const Match& match, ProcessParser& parser) {
  if (ParsedOom* oom = parser.Current(kLlamaCpp, match)) oom->was_raised = true;
}

constexpr auto kRules = std::to_array<Rule>({
    {"allocating", R"({size} on device (\d+): cudaMalloc failed: out of memory)", ReadRefusal},
    {"failed to allocate CUDA", R"((\d+) buffer of size {last})", ReadBuffer},
    {"failed to allocate CPU buffer of size", "{last}",
     [](const Match& match, ProcessParser& parser) {
       ParsedOom& oom = parser.Begin(kLlamaCpp, match);
       oom.request = match.Size(0);
       oom.on_host = true;
     }},
    {"failed to allocate compute", "", ReadGivingUp},
    {"failed to allocate buffer for kv cache", "", ReadGivingUp},
    {"failed to load model", "", ReadGivingUp},
    {"current device:", R"((\d+), in function)",
     [](const Match& match, ProcessParser& parser) {
       ParsedOom* oom = parser.Last();
       if (oom != nullptr && !oom->device) oom->device = match.Device(0);
     }},

    {"using device CUDA", R"((\d+)\(.{0,80}?- {size} free)",
     [](const Match& match, ProcessParser& parser) {
       DeviceFacts& device = parser.aggregator().device(match.Device(0));
       device.free_at_start = match.Size(1);
       device.loaded.reset();
     }},
    {": CUDA", R"((\d+)(?:model|KV|compute|RS)? buffer size = {size})",
     [](const Match& match, ProcessParser& parser) {
       Bytes& loaded = parser.aggregator().device(match.Device(0)).loaded;
       loaded = std::min(loaded.value_or(0) + match.Size(1).value_or(0), uint64_t{1} << 62);
     }},
});

}  // namespace

Rules LlamaCppRules() { return kRules; }

}  // namespace vramtrace::logs
