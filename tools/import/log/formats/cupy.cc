#include "tools/import/log/formats/formats.h"

namespace vramtrace::logs {
namespace {

constexpr Library kCupy = {"CuPy", proto::CUPY};

// CuPy counts all that its pool holds, live or not.
void ReadRefusal(const Match& match, Speaker& speaker) {
  if (match.squeezed_before.ends_with("exhausted:")) return;  // XLA's, for any kind of memory.
  Report& report = speaker.Begin(kCupy, match);
  report.request = match.Size(0);
  report.reserved = match.Size(1);
  report.limit = match.Size(2);
  report.blames_cap =
      report.limit && report.request.value_or(0) + report.reserved.value_or(0) > report.limit;
}

constexpr auto kRules = std::to_array<Rule>({
    {"Out of memory allocating",
     R"({size}(?:\(allocated so far: {size}(?:, limit set to: {size})?)?)", ReadRefusal},
    // Before CuPy 7.
    {"out of memory to allocate", "{size}",
     [](const Match& match, Speaker& speaker) {
       speaker.Begin(kCupy, match).request = match.Size(0);
     }},
});

}  // namespace

Rules CupyRules() { return kRules; }

}  // namespace vramtrace::logs
