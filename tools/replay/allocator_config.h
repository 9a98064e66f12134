#ifndef VRAMTRACE_TOOLS_REPLAY_ALLOCATOR_CONFIG_H_
#define VRAMTRACE_TOOLS_REPLAY_ALLOCATOR_CONFIG_H_

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/replay/predictor.h"

// The settings that a user can choose, and how each is spelled.
namespace vramtrace {

struct Choice {
  std::string change;  // Ready to paste; empty for the recorded settings.
  SimConfig config;
};

// Takes what follows --alloc-conf, in place of the framework's recorded settings.
absl::StatusOr<Choice> ParseChoice(const proto::Process& process, proto::Framework framework,
                                   const SimConfig& recorded, std::string_view text);

// What is worth trying and is not already on, simplest first. Each keeps the other settings.
std::vector<Choice> ChoicesFor(const proto::Process& process, proto::Framework framework,
                               const SimConfig& recorded, bool has_limit, uint64_t largest_segment);

// "VARIABLE=value" for a shell; or for the script, if that sets the variable and so would undo it.
std::string Assignment(const proto::Process& process, std::string_view variable,
                       const std::string& value);

std::string JaxFraction(const proto::Process& process, double fraction);

// The smallest device on which each trial succeeds, to half a percent.
std::vector<std::optional<uint64_t>> SmallestDevices(const Predictor& predictor,
                                                     std::span<const SimConfig> configs, uint64_t least);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_REPLAY_ALLOCATOR_CONFIG_H_
