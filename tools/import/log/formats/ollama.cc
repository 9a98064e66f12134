// Its runner prints llama.cpp's messages.

#include "tools/import/log/formats/formats.h"

namespace vramtrace::logs::ollama {
namespace {

constexpr LogSource kEstimate = {
    .name = "ollama",
    .to_need_less = {"ollama_smaller_model",
                     "pull a smaller or more quantized model, or lower num_ctx; in a container or "
                     "WSL, raise its memory limit"},
    .usual_command = "ollama serve",
    .meaning =
        "That is ollama's estimate of the RAM for what does not fit on a GPU. It allocated "
        "nothing."};
constexpr LogSource kRunner = {
    .name = "ollama",
    .to_need_less = {"ollama_offload_less",
                     "lower num_ctx or num_gpu, set OLLAMA_NUM_PARALLEL=1, or keep bytes free with "
                     "OLLAMA_GPU_OVERHEAD"},
    .usual_command = kEstimate.usual_command};

constexpr auto kRules = std::to_array<Rule>({
    {"model requires more system memory", "",
     [](const Match& match, ProcessParser& parser) {
       parser.Restate(kEstimate, match, true).was_raised = true;
     }},
    {"llama runner process", "", ReadProgram<kRunner>},
    {"source=server.go:", "", ReadProgram<kRunner>},
    {"memory layout cannot be allocated", "",
     [](const Match& match, ProcessParser& parser) {
       parser.Restate(kRunner, match).was_raised = true;
     }},
    {"this may be due to resource limitations", "", ReadSuspect},
});

}  // namespace

Rules AllRules() { return kRules; }

}  // namespace vramtrace::logs::ollama
