#include <algorithm>
#include <array>

#include "tools/import/log/formats/formats.h"

namespace vramtrace::logs::llamacpp {
namespace {

constexpr LogSource kLlamaCpp = {
    .name = "llama.cpp",
    .to_need_less = {"llama_cpp_offload_less",
                     "put fewer layers on the GPU (-ngl), or use a smaller context (-c) or model"},
    .usual_command = "llama-server ARGUMENTS"};

void ReadRefusal(const Match& match, ProcessParser& parser) {
  ParsedOom& oom = parser.Begin(kLlamaCpp, match);
  oom.request = match.Request(0);
  oom.device = match.Device(1);
  const DeviceFacts& device = parser.aggregator().device(oom.device);
  if (!device.free_at_start) return;
  oom.live = oom.reserved = device.loaded.value_or(0);
  oom.free = SaturatingSub(*device.free_at_start, device.loaded.value_or(0));
}

// This follows the refusal, with its exact size. Groups: the back end, its device, and the size.
void ReadBuffer(const Match& match, ProcessParser& parser) {
  const std::string_view back_end = match.groups[0];
  if (back_end != "cuda") {
    parser.facts().vendor = back_end == "rocm"   ? Vendor::kAmd
                            : back_end == "sycl" ? Vendor::kIntel
                                                 : Vendor::kAny;
  }
  ParsedOom& oom = parser.Continue(kLlamaCpp, match);
  oom.device = match.Device(1);
  if (!oom.request || Agrees(match.Size(2).value_or(0), *oom.request)) oom.request = match.Size(2);
}

ParsedOom& OnVulkan(const Match& match, ProcessParser& parser) {
  parser.facts().vendor = Vendor::kAny;
  ParsedOom& oom = parser.Continue(kLlamaCpp, match);
  oom.names_no_size = true;
  return oom;
}

void ReadGivingUp(const Match& match, ProcessParser& parser) {
  if (ParsedOom* oom = parser.Current(kLlamaCpp, match)) oom->was_raised = true;
}

constexpr auto kRules = std::to_array<Rule>({
    {"allocating", R"({size} on device (\d+): cudaMalloc failed: out of memory)", ReadRefusal},
    {"to allocate", R"((CUDA|ROCm|SYCL|Vulkan|OpenCL)(\d*) buffer of size {last})", ReadBuffer},
    {"ggml_vulkan: Device memory allocation of size", "{count}",
     [](const Match& match, ProcessParser& parser) {
       OnVulkan(match, parser).request = match.Request(0);
     }},
    {"Requested buffer size exceeds device", "",
     [](const Match& match, ProcessParser& parser) {
       OnVulkan(match, parser).exceeds_buffer_limit = true;
     }},
    {"failed to allocate", R"((?:CPU\w{0,8}?|[a-z]+_Host) buffer of size {last})",
     [](const Match& match, ProcessParser& parser) {
       ParsedOom& oom = parser.Begin(kLlamaCpp, match);
       oom.request = match.Request(0);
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
       loaded = std::min(loaded.value_or(0) + match.Size(1).value_or(0), kLargestSize);
     }},
});

}  // namespace

Rules AllRules() { return kRules; }

}  // namespace vramtrace::logs::llamacpp
