#include "tools/import/log/formats/formats.h"

namespace vramtrace::logs::mlx {
namespace {

constexpr LogSource kMlx = {"MLX"};

ParsedOom& Refused(const Match& match, ProcessParser& parser) {
  parser.facts().vendor = Vendor::kApple;
  ParsedOom& oom = parser.Begin(kMlx, match);
  oom.request = match.Request(0);
  return oom;
}

constexpr auto kRules = std::to_array<Rule>({
    {"Attempting to allocate", "{size} which is greater than the maximum allowed buffer",
     [](const Match& match, ProcessParser& parser) {
       Refused(match, parser).exceeds_buffer_limit = true;
     }},
    {"[malloc_or_wait] Unable to allocate", "{size}",
     [](const Match& match, ProcessParser& parser) { Refused(match, parser); }},
});

}  // namespace

Rules AllRules() { return kRules; }

}  // namespace vramtrace::logs::mlx
