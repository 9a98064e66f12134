#include "tools/import/log/formats/formats.h"

namespace vramtrace::logs {
namespace {

constexpr Library kRmm = {"RMM", proto::RMM};

// One message nests those of each resource that the request passed through.
void ReadRefusal(const Match& match, Speaker& speaker) {
  Report& report = speaker.Continue(kRmm, match);
  speaker.MarkIfRaised(match);
  if (!report.request) report.request = match.Size(0);
  report.names_no_size = true;
}

void ReadCap(const Match& match, Speaker& speaker) {
  ReadRefusal(match, speaker);
  speaker.Continue(kRmm, match).blames_cap = true;
}

constexpr auto kRules = std::to_array<Rule>({
    {"bad_alloc: out_of_memory", "",
     [](const Match& match, Speaker& speaker) {
       const bool is_nested = match.squeezed_before.ends_with("):std::");
       if (!is_nested) speaker.Begin(kRmm, match).names_no_size = true;
     }},
    {"bad_alloc: CUDA error", "", ReadRefusal},
    {"CUDA error (failed to allocate", "{size}", ReadRefusal},
    // This is also said when the device is full, so it does not show a cap by itself.
    {"Maximum pool size exceeded", R"((?:\(failed to allocate {size})?)", ReadRefusal},
    {"Maximum allocation size exceeded", R"((?:\(failed to allocate {size})?)", ReadRefusal},
    {"Exceeded memory limit (failed to allocate", "{size}", ReadCap},
    {"Not enough room to grow, current/max/try size =", "{size}, {size}",
     [](const Match& match, Speaker& speaker) {
       Report& report = speaker.Continue(kRmm, match);
       report.reserved = match.Size(0);
       report.limit = match.Size(1);
       report.blames_cap = true;
     }},
    {"No room in arena", "", ReadCap},
    {"Exceeded memory limit", R"((?:(\d+); Allocated bytes (\d+); Requested bytes {last})?)",
     [](const Match& match, Speaker& speaker) {
       Report* report = speaker.Current(kRmm, match);
       if (report == nullptr) return;
       report->blames_cap = true;
       report->limit = match.Size(0);
       report->reserved = match.Size(1);
       if (match.Has(2)) report->request = match.Size(2);
     }},
});

}  // namespace

Rules RmmRules() { return kRules; }

}  // namespace vramtrace::logs
