#include "tools/import/log/formats/formats.h"

namespace vramtrace::logs {
namespace {

constexpr Library kVllm = {
    .name = "vLLM",
    .to_raise_limit = "raise --gpu-memory-utilization, or lower --max-model-len",
    .to_need_less = "use a smaller or quantised model, a lower --max-model-len, or more GPUs",
    .usual_command = "vllm serve MODEL"};
constexpr Library kVllmStart = {
    .name = "vLLM",
    .to_need_less = "lower --gpu-memory-utilization to the share that is free",
    .usual_command = kVllm.usual_command};

void ReadBusyDevice(const Match& match, Speaker& speaker) {
  Report& report = speaker.Begin(kVllmStart, match);
  report.names_no_size = true;
  report.device = match.Device(0);
  report.free = ParseSize(std::string(match.groups[1]) + "gib");
  report.total = match.Size(2);
  report.wanted = match.Size(3);
}

// The cache gets what the model leaves of a share of the device, as it said while it started.
void ReadNoRoomForCache(const Match& match, Speaker& speaker) {
  Report& report = speaker.Begin(kVllm, match);
  report.names_no_size = report.blames_cap = report.limit_is_budget = true;
  report.wanted = match.Size(0);
}

constexpr auto kRules = std::to_array<Rule>({
    {"Free memory on device",
     R"((?:cuda:(\d+))?\(([\d.]+)/{size}\) on startup is less than desired[^(]{0,40}\([\d.]+, {size})",
     ReadBusyDevice},
    {"can use total_gpu_memory (", R"({size}\) x gpu_memory_utilization \([\d.]+\) = {size})",
     [](const Match& match, Speaker& speaker) {
       DeviceFacts& device = speaker.tally().device(0);
       device.total = match.Size(0);
       device.pool_limit = match.Size(1);
     }},
    {"model weights take",
     "{size}; non_torch_memory takes {size}; PyTorch activation peak memory takes {size}",
     [](const Match& match, Speaker& speaker) {
       speaker.tally().device(0).loaded =
           match.Size(0).value_or(0) + match.Size(1).value_or(0) + match.Size(2).value_or(0);
     }},
    {"No available memory for the cache blocks", "", ReadNoRoomForCache},
    {"maximum number of tokens that can be stored in KV cache", "", ReadNoRoomForCache},
    {"max seq len (", R"(\d+\), \({size} KV cache is needed)", ReadNoRoomForCache},
});

}  // namespace

Rules VllmRules() { return kRules; }

}  // namespace vramtrace::logs
