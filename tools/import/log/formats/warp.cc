#include "tools/import/log/formats/formats.h"

namespace vramtrace::logs::warp {
namespace {

constexpr LogSource kWarp = {"Warp"};

// Groups: the kind of device, and its number.
ParsedOom& OnDevice(const Match& match, ProcessParser& parser, size_t group) {
  ParsedOom& oom = parser.Restate(kWarp, match, match.groups[group] == "cpu");
  oom.device = match.Device(group + 1);
  return oom;
}

constexpr auto kRules = std::to_array<Rule>({
    {"Memory allocation failed on device:", R"((cuda|cpu)(?::(\d+))? for {size})",
     [](const Match& match, ProcessParser& parser) {
       OnDevice(match, parser, 0).request = match.Request(2);
     }},
    {"Failed to allocate", R"({size} on device (cuda|cpu)(?::(\d+))?)",
     [](const Match& match, ProcessParser& parser) {
       OnDevice(match, parser, 1).request = match.Request(0);
     }},
});

}  // namespace

Rules AllRules() { return kRules; }

}  // namespace vramtrace::logs::warp
