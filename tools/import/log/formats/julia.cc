// CUDA.jl and AMDGPU.jl.

#include "tools/import/log/formats/formats.h"

namespace vramtrace::logs::julia {
namespace {

constexpr LogSource kJulia = {
    .name = "CUDA.jl",
    .to_need_less = {"julia_need_less",
                     "use smaller arrays or batches, and free those that you are done with: "
                     "CUDA.unsafe_free!(x), then CUDA.reclaim()"},
    .usual_command = "julia YOUR_SCRIPT.jl"};

constexpr auto kRules = std::to_array<Rule>({
    {"Out of GPU memory", "(?:trying to allocate {size}|(Effective GPU))",
     [](const Match& match, ProcessParser& parser) {
       ParsedOom& oom = parser.Begin(kJulia, match);
       oom.request = match.Request(0);
       oom.names_no_size = true;
       oom.was_raised |= match.before.contains("ERROR: ");
     }},
    {"Effective GPU memory usage:", R"([\d.]+%\({size}/{size})",
     [](const Match& match, ProcessParser& parser) {
       ParsedOom* oom = parser.Current(kJulia, match);
       if (oom == nullptr || oom->total) return;
       oom->total = match.Size(1);
       oom->free = SaturatingSub(oom->total.value_or(0), match.Size(0).value_or(0));
     }},
    {"Memory pool usage:", R"({size}\({size} reserved)",
     [](const Match& match, ProcessParser& parser) {
       ParsedOom* oom = parser.Current(kJulia, match);
       if (oom == nullptr || oom->live) return;
       oom->live = match.Size(0);
       oom->reserved = match.Size(1);
     }},
    {"Memory limit:", "(?:soft = {size},)? hard = {size}",
     [](const Match& match, ProcessParser& parser) {
       if (ParsedOom* oom = parser.Current(kJulia, match)) oom->limit = match.Size(1);
     }},
});

}  // namespace

Rules AllRules() { return kRules; }

}  // namespace vramtrace::logs::julia
