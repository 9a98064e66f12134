#include "tools/import/log/formats/formats.h"

namespace vramtrace::logs::paddle {
namespace {

constexpr LogSource kPaddle = {
    .name = "Paddle",
    .to_raise_limit = {"paddle_limit", "raise or remove FLAGS_gpu_memory_limit_mb"}};

// What "has been allocated" is all that is in use on the device, by anyone.
void ReadRefusal(const Match& match, ProcessParser& parser) {
  ParsedOom& oom = parser.Begin(kPaddle, match);
  oom.device = match.Device(0);
  oom.request = match.Request(1);
  oom.free = match.Size(3);
  if (match.Has(2) && oom.free) oom.total = match.Size(2).value_or(0) + *oom.free;
}

constexpr auto kRules = std::to_array<Rule>({
    {"Out of memory error on GPU",
     R"((\d+)\. Cannot allocate {size}(?: memory on GPU \d+,? ?(?:{size} memory has been allocated and)?)"
     " available memory is only {size})?",
     ReadRefusal},
    // Then the figures above are of the limit.
    {"maximum GPU memory usage is limited to", "{size}",
     [](const Match& match, ProcessParser& parser) {
       ParsedOom* oom = parser.Current(kPaddle, match);
       if (oom == nullptr) return;
       oom->blames_cap = true;
       oom->limit = match.Size(0);
       oom->total = oom->free = std::nullopt;
     }},
});

}  // namespace

Rules AllRules() { return kRules; }

}  // namespace vramtrace::logs::paddle
