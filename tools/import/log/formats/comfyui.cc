#include "tools/import/log/formats/formats.h"

namespace vramtrace::logs::comfyui {
namespace {

constexpr LogSource kComfyUi = {
    .name = "ComfyUI",
    .to_need_less =
        {"comfyui_need_less",
         "lower the resolution, the frames or the batch, or start ComfyUI with a larger "
         "--reserve-vram or with --lowvram"},
    .usual_command = "python main.py"};

constexpr auto kRules = std::to_array<Rule>({
    {"Total VRAM", "{size}, total RAM",
     [](const Match& match, ProcessParser& parser) {
       ReadProgram<kComfyUi>(match, parser);
       parser.aggregator().device(0).total = match.Size(0);
     }},
    {"!!! Exception during processing", "",
     [](const Match& match, ProcessParser& parser) {
       ReadProgram<kComfyUi>(match, parser);
       parser.NoteException(match);
     }},
    {"Got an OOM, unloading all loaded models", "", ReadProgram<kComfyUi>},
    {"Ran out of memory when regular VAE", "", ReadFallback<kComfyUi>},
});

}  // namespace

Rules AllRules() { return kRules; }

}  // namespace vramtrace::logs::comfyui
