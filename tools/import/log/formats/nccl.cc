#include "tools/import/log/formats/formats.h"

namespace vramtrace::logs {
namespace {

constexpr Library kNccl = {
    .name = "NCCL",
    .to_need_less =
        "leave NCCL room: it allocates outside the framework's pool, at the first use "
        "of each group"};

// Its lines start "HOST:PID:THREAD [DEVICE] FILE:LINE NCCL WARN".
Report& Warned(Report& report, const Match& match) {
  static const RE2 device(R"(\[(\d+)\][^\[]*ncclwarn$)");
  if (const auto ordinal = ParseDevice(match.Behind(device))) report.device = ordinal;
  return report;
}

constexpr auto kRules = std::to_array<Rule>({
    {"Cuda failure", "2? out of memory",
     [](const Match& match, Speaker& speaker) { Warned(speaker.Restate(kNccl, match), match); }},
    {"Failed to CUDA calloc", "(?:async)? {size}",
     [](const Match& match, Speaker& speaker) {
       Warned(speaker.Set(kNccl, match, &Report::request, match.Size(0)), match);
     }},
    {"Failed to CUDA host alloc", "{size}",
     [](const Match& match, Speaker& speaker) {
       speaker.Set(kNccl, match, &Report::request, match.Size(0)).on_host = true;
     }},
    {"NCCL error", "",
     [](const Match& match, Speaker& speaker) {
       const Report* last = speaker.Last();
       if (last != nullptr && last->library == &kNccl) speaker.MarkIfRaised(match);
     }},
});

}  // namespace

Rules NcclRules() { return kRules; }

}  // namespace vramtrace::logs
