#include "tools/import/log/formats/formats.h"

namespace vramtrace::logs::cupy {
namespace {

constexpr LogSource kCupy = {"CuPy", proto::CUPY};

// CuPy counts all that its pool holds, live or not.
void ReadRefusal(const Match& match, ProcessParser& parser) {
  if (match.normalized_before.ends_with("exhausted:")) return;  // XLA's, for any kind of memory.
  ParsedOom& oom = parser.Begin(kCupy, match);
  oom.request = match.Request(0);
  oom.reserved = match.Size(1);
  oom.limit = match.Size(2);
  oom.blames_cap = oom.limit && match.Size(0).value_or(0) + oom.reserved.value_or(0) > oom.limit;
}

constexpr auto kRules = std::to_array<Rule>({
    {"Out of memory allocating",
     R"({size}(?:\(allocated so far: {size}(?:, limit set to: {size})?)?)", ReadRefusal},
    // Before CuPy 7.
    {"out of memory to allocate", "{size}",
     [](const Match& match, ProcessParser& parser) {
       parser.Begin(kCupy, match).request = match.Request(0);
     }},
});

}  // namespace

Rules AllRules() { return kRules; }

}  // namespace vramtrace::logs::cupy
