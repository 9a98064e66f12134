#ifndef VRAMTRACE_TOOLS_CLI_COMPLETION_SCRIPTS_H_
#define VRAMTRACE_TOOLS_CLI_COMPLETION_SCRIPTS_H_

#include <cstdint>
#include <string>
#include <vector>

// Completion scripts for shells.
namespace vramtrace {

// What may be typed as an option's value or as an argument.
struct Completable {
  enum class Kind : uint8_t { kNothing, kText, kChoice, kFile, kFolder, kCommand };

  Kind kind = Kind::kNothing;
  std::vector<std::string> choices = {};
};

struct OptionOutline {
  std::vector<std::string> names;  // With their dashes.
  std::string description;
  Completable value;
};

struct CommandOutline {
  std::string name;
  std::string description;
  std::vector<OptionOutline> options;
  Completable arguments;
};

// `program` has the options that come before a command.
std::string BashCompletion(const CommandOutline& program,
                           const std::vector<CommandOutline>& commands);
std::string ZshCompletion(const CommandOutline& program,
                          const std::vector<CommandOutline>& commands);
std::string FishCompletion(const CommandOutline& program,
                           const std::vector<CommandOutline>& commands);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_CLI_COMPLETION_SCRIPTS_H_
