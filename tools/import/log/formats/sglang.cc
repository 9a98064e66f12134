#include "tools/import/log/formats/formats.h"

namespace vramtrace::logs::sglang {
namespace {

constexpr LogSource kStart = {
    .name = "SGLang",
    .to_raise_limit = {"sglang_raise_fraction",
                       "raise --mem-fraction-static; if it is near 1, use a smaller or quantized "
                       "model, or more GPUs (--tp)"},
    .usual_command = "python -m sglang.launch_server ARGUMENTS"};
constexpr LogSource kEngine = {
    .name = kStart.name,
    .to_need_less = {"sglang_leave_room",
                     "lower SGLang's --mem-fraction-static, so that its KV cache leaves more room, "
                     "or its --chunked-prefill-size or --max-running-requests"},
    .usual_command = kStart.usual_command};

constexpr auto kRules = std::to_array<Rule>({
    // The weights have left nothing of its share for the cache.
    {"Not enough memory. Please try to increase --mem", "",
     [](const Match& match, ProcessParser& parser) {
       ParsedOom& oom = parser.Begin(kStart, match);
       oom.names_no_size = oom.blames_cap = true;
     }},
    {"sglang/srt/", "", ReadProgram<kEngine>},
    {"Scheduler hit an exception", "", ReadProgram<kEngine>},
});

}  // namespace

Rules AllRules() { return kRules; }

}  // namespace vramtrace::logs::sglang
