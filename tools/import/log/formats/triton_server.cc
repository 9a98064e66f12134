// NVIDIA's inference server, which passes tensors through pools of its own.

#include "tools/import/log/formats/formats.h"

namespace vramtrace::logs::triton_server {
namespace {

constexpr LogSource kCudaPool = {
    .name = "Triton's server",
    .to_raise_limit = {"triton_cuda_pool",
                       "raise --cuda-memory-pool-byte-size=GPU:BYTES, which is 64 MiB unless set"},
    .usual_command = "tritonserver ARGUMENTS"};
constexpr LogSource kPinnedPool = {
    .name = kCudaPool.name,
    .to_raise_limit = {"triton_pinned_pool",
                       "raise --pinned-memory-pool-byte-size, which is 256 MiB unless set"},
    .usual_command = kCudaPool.usual_command};

constexpr auto kRules = std::to_array<Rule>({
    {"Failed to allocate CUDA memory with byte size",
     R"((\d+) on GPU (\d+)(.{0,80}?falling back)?)",
     [](const Match& match, ProcessParser& parser) {
       if (match.Has(2)) return parser.Absorb(kCudaPool, match);
       ParsedOom& oom = parser.Begin(kCudaPool, match);
       oom.request = match.Request(0);
       oom.device = match.Device(1);
     }},
    {"failed to allocate pinned system memory", ".{0,80}?falling back", ReadFallback<kPinnedPool>},
});

}  // namespace

Rules AllRules() { return kRules; }

}  // namespace vramtrace::logs::triton_server
