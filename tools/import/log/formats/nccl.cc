#include <array>

#include "tools/import/log/formats/formats.h"

namespace vramtrace::logs::nccl {
namespace {

constexpr LogSource kNccl = {.name = "NCCL",
                             .to_need_less = {"nccl_leave_room",
                                              "leave NCCL room: it allocates outside the "
                                              "framework's pool, at the first use of each group"}};

// Its lines start "HOST:PID:THREAD [DEVICE] FILE:LINE NCCL WARN".
ParsedOom& Warned(ParsedOom& oom, const Match& match) {
  static const RE2 device(R"(\[(\d+)\][^\[]*ncclwarn$)");
  if (const auto ordinal = ParseDevice(match.Behind(device))) oom.device = ordinal;
  return oom;
}

constexpr auto kRules = std::to_array<Rule>({
    {"Cuda failure", "2? out of memory",
     [](const Match& match, ProcessParser& parser) {
       Warned(parser.Restate(kNccl, match), match);
     }},
    {"Failed to CUDA calloc", "(?:async)? {size}",
     [](const Match& match, ProcessParser& parser) {
       Warned(parser.Set(kNccl, match, &ParsedOom::request, match.Size(0)), match);
     }},
    {"Failed to CUDA host alloc", "{size}",
     [](const Match& match, ProcessParser& parser) {
       parser.Set(kNccl, match, &ParsedOom::request, match.Size(0)).on_host = true;
     }},
    {"NCCL error", "",
     [](const Match& match, ProcessParser& parser) {
       const ParsedOom* last = parser.Last();
       if (last != nullptr && last->source == &kNccl) parser.MarkIfRaised(match);
     }},
});

}  // namespace

Rules AllRules() { return kRules; }

}  // namespace vramtrace::logs::nccl
