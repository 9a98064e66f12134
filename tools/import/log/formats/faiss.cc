#include "tools/import/log/formats/formats.h"

namespace vramtrace::logs::faiss {
namespace {

constexpr LogSource kFaiss = {
    .name = "Faiss",
    .to_need_less = {"faiss_need_less",
                     "search or add in smaller batches, or lower the resources' setTempMemory(); "
                     "beside PyTorch, call torch.cuda.empty_cache() first"}};

constexpr auto kRules = std::to_array<Rule>({
    {"alloc fail type", R"(\w+? dev (\d+) space \w+? size {size}\((no temp space)?)",
     [](const Match& match, ProcessParser& parser) {
       if (match.Has(2)) return parser.Dismiss(match);  // It then asks the driver.
       ParsedOom& oom = parser.Begin(kFaiss, match);
       oom.device = match.Device(0);
       oom.request = match.Request(1);
     }},
    {"Failed to cudaMalloc", R"({size}(?: on device (\d+))?)",
     [](const Match& match, ProcessParser& parser) {
       ParsedOom& oom = parser.Begin(kFaiss, match);
       oom.request = match.Request(0);
       oom.device = match.Device(1);
     }},
});

}  // namespace

Rules AllRules() { return kRules; }

}  // namespace vramtrace::logs::faiss
