#include <array>

#include "tools/import/log/formats/formats.h"

namespace vramtrace::logs::onnxruntime {
namespace {

constexpr LogSource kOnnxRuntime = {
    .name = "ONNX Runtime",
    .to_raise_limit = {"onnx_runtime_limit",
                       "raise or remove the CUDA provider's gpu_mem_limit, or set its "
                       "arena_extend_strategy to kSameAsRequested"}};

constexpr auto kRules = std::to_array<Rule>({
    // What is available is the room under the arena's cap, not the device's.
    {"Available memory of", R"(\d+ is smaller than requested bytes of {last})",
     [](const Match& match, ProcessParser& parser) {
       ParsedOom& oom = parser.Begin(kOnnxRuntime, match);
       oom.request = match.Request(0);
       oom.blames_cap = true;
     }},
    {"Failed to allocate memory for requested buffer of size", "{last}",
     [](const Match& match, ProcessParser& parser) {
       parser.Begin(kOnnxRuntime, match).request = match.Request(0);
     }},
    {"CUDA failure 2: out of memory", R"((?:; GPU=(\d+))?)",
     [](const Match& match, ProcessParser& parser) {
       ParsedOom& oom = parser.Restate(kOnnxRuntime, match);
       if (match.Has(0)) oom.device = match.Device(0);
     }},
});

}  // namespace

Rules AllRules() { return kRules; }

}  // namespace vramtrace::logs::onnxruntime
