#ifndef VRAMTRACE_TOOLS_BASE_SHELL_QUOTE_H_
#define VRAMTRACE_TOOLS_BASE_SHELL_QUOTE_H_

#include <string>

namespace vramtrace {

// One word for sh, bash, zsh or fish. Text that needs no quotes gets none.
std::string ShellQuote(const std::string& text);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_BASE_SHELL_QUOTE_H_
