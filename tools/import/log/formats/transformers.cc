// With a device_map, it plans where the weights go before it allocates.

#include "tools/import/log/formats/formats.h"

namespace vramtrace::logs::transformers {
namespace {

constexpr LogSource kPlan = {
    .name = "Transformers",
    .to_need_less = {"transformers_smaller_model",
                     "free the GPU if something else uses it; otherwise load a smaller model, or "
                     "this one in 4 bits"},
    .meaning =
        "The weights do not fit in what was free on the GPUs. The log does not say whether "
        "they are too small or were in use."};

constexpr auto kRules = std::to_array<Rule>({
    {"Some modules are dispatched on the CPU or the disk", "", ReadSizeless<kPlan>},
    {"trying to offload the whole model to the disk", "", ReadSizeless<kPlan>},
});

}  // namespace

Rules AllRules() { return kRules; }

}  // namespace vramtrace::logs::transformers
