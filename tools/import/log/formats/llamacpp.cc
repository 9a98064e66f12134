#include "tools/import/log/formats/formats.h"

namespace vramtrace::logs {
namespace {

constexpr Library kLlamaCpp = {
    .name = "llama.cpp",
    .to_need_less = "put fewer layers on the GPU (-ngl), or use a smaller context (-c) or model",
    .usual_command = "llama-server ARGUMENTS"};

void ReadRefusal(const Match& match, Speaker& speaker) {
  Report& report = speaker.Begin(kLlamaCpp, match);
  report.request = match.Size(0);
  report.device = match.Device(1);
  const DeviceFacts& device = speaker.tally().device(report.device);
  if (!device.free_at_start) return;
  report.live = report.reserved = device.loaded.value_or(0);
  report.free = Excess(*device.free_at_start, device.loaded.value_or(0));
}

// This follows the refusal, with its exact size.
void ReadBuffer(const Match& match, Speaker& speaker) {
  Report& report = speaker.Continue(kLlamaCpp, match);
  report.device = match.Device(0);
  if (!report.request || Agrees(match.Size(1).value_or(0), *report.request)) {
    report.request = match.Size(1);
  }
}

void ReadGivingUp(const Match& match, Speaker& speaker) {
  if (Report* report = speaker.Current(kLlamaCpp, match)) report->was_raised = true;
}

constexpr auto kRules = std::to_array<Rule>({
    {"allocating", R"({size} on device (\d+): cudaMalloc failed: out of memory)", ReadRefusal},
    {"failed to allocate CUDA", R"((\d+) buffer of size {last})", ReadBuffer},
    {"failed to allocate CPU buffer of size", "{last}",
     [](const Match& match, Speaker& speaker) {
       Report& report = speaker.Begin(kLlamaCpp, match);
       report.request = match.Size(0);
       report.on_host = true;
     }},
    {"failed to allocate compute", "", ReadGivingUp},
    {"failed to allocate buffer for kv cache", "", ReadGivingUp},
    {"failed to load model", "", ReadGivingUp},
    {"current device:", R"((\d+), in function)",
     [](const Match& match, Speaker& speaker) {
       Report* report = speaker.Last();
       if (report != nullptr && !report->device) report->device = match.Device(0);
     }},

    {"using device CUDA", R"((\d+)\(.{0,80}?- {size} free)",
     [](const Match& match, Speaker& speaker) {
       DeviceFacts& device = speaker.tally().device(match.Device(0));
       device.free_at_start = match.Size(1);
       device.loaded.reset();
     }},
    {": CUDA", R"((\d+)(?:model|KV|compute|RS)? buffer size = {size})",
     [](const Match& match, Speaker& speaker) {
       Bytes& loaded = speaker.tally().device(match.Device(0)).loaded;
       loaded = std::min(loaded.value_or(0) + match.Size(1).value_or(0), uint64_t{1} << 62);
     }},
});

}  // namespace

Rules LlamaCppRules() { return kRules; }

}  // namespace vramtrace::logs
