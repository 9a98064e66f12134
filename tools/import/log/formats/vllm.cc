#include <array>

#include "tools/import/log/formats/formats.h"

namespace vramtrace::logs::vllm {
namespace {

constexpr LogSource kVllm = {
    .name = "vLLM",
    .to_raise_limit = {"vllm_raise_utilization",
                       "raise --gpu-memory-utilization, or lower --max-model-len"},
    .to_need_less = {"vllm_smaller_model",
                     "use a smaller or quantized model, a lower --max-model-len, or more GPUs"},
    .usual_command = "vllm serve MODEL"};
constexpr LogSource kVllmStart = {
    .name = "vLLM",
    .to_need_less = {"vllm_lower_utilization",
                     "lower --gpu-memory-utilization to the share that is free"},
    .usual_command = kVllm.usual_command};
// Its cache takes all of its share that is left, so any later request depends on the rest.
constexpr LogSource kEngine = {
    .name = "vLLM",
    .to_need_less =
        {"vllm_leave_room",
         "lower vLLM's --gpu-memory-utilization, so that its KV cache leaves more room, "
         "or its --max-num-seqs"},
    .usual_command = kVllm.usual_command};

// Its allocator for sleep mode refuses expandable segments.
void ReadSleepMode(const Match& match, ProcessParser& parser) {
  ReadProgram<kEngine>(match, parser);
  parser.facts().lacks_expandable_segments = true;
}

void ReadBusyDevice(const Match& match, ProcessParser& parser) {
  ParsedOom& oom = parser.Begin(kVllmStart, match);
  oom.names_no_size = true;
  oom.device = match.Device(0);
  oom.free = ParseSize(std::string(match.groups[1]) + "gib");
  oom.total = match.Size(2);
  oom.wanted = match.Size(3);
}

// The cache gets what the model leaves of a share of the device, as it said while it started.
void ReadNoRoomForCache(const Match& match, ProcessParser& parser) {
  ParsedOom& oom = parser.Begin(kVllm, match);
  oom.names_no_size = oom.blames_cap = oom.limit_is_budget = true;
  oom.wanted = match.Size(0);
}

constexpr auto kRules = std::to_array<Rule>({
    {"Free memory on device",
     R"((?:cuda:(\d+))?\(([\d.]+)/{size}\) on startup is less than desired[^(]{0,40}\([\d.]+, {size})",
     ReadBusyDevice},
    {"can use total_gpu_memory (", R"({size}\) x gpu_memory_utilization \([\d.]+\) = {size})",
     [](const Match& match, ProcessParser& parser) {
       DeviceFacts& device = parser.aggregator().device(0);
       device.total = match.Size(0);
       device.pool_limit = match.Size(1);
     }},
    {"model weights take",
     "{size}; non_torch_memory takes {size}; PyTorch activation peak memory takes {size}",
     [](const Match& match, ProcessParser& parser) {
       parser.aggregator().device(0).loaded =
           match.Size(0).value_or(0) + match.Size(1).value_or(0) + match.Size(2).value_or(0);
     }},
    {"No available memory for the cache blocks", "", ReadNoRoomForCache},
    {"maximum number of tokens that can be stored in KV cache", "", ReadNoRoomForCache},
    {"max seq len (", R"(\d+\), \(?{size} KV cache is needed)", ReadNoRoomForCache},

    {"/vllm/", "(?:v1|worker|engine|executor|model_executor|entrypoints)/", ReadProgram<kEngine>},
    {"Available KV cache memory:", "", ReadProgram<kEngine>},
    {"dummy requests. Please try lowering", "", ReadProgram<kEngine>},
    {"VllmWorker", "", ReadProgram<kEngine>},
    {"EngineCore", "", ReadProgram<kEngine>},
    {"cumem_allocator", "", ReadSleepMode},
    {"device_allocator/cumem", "", ReadSleepMode},
});

}  // namespace

Rules AllRules() { return kRules; }

}  // namespace vramtrace::logs::vllm
