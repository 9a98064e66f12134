#ifndef VRAMTRACE_TOOLS_CLI_CONSOLE_H_
#define VRAMTRACE_TOOLS_CLI_CONSOLE_H_

#include <string>
#include <string_view>

// Standard output and error, shared between threads. Say, Refuse and Print are in commands.h.
namespace vramtrace {

// A terminal that understands escape sequences.
bool IsScreen(int descriptor);
// Such a terminal, unless NO_COLOR is set.
bool TakesColor(int descriptor);

// Points the other two streams at /dev/null, and this one too if it is closed.
void KeepOnlyStandardError();

// Writes all of `bytes`. Returns 0 or an errno, but dies quietly of SIGPIPE if the reader is gone.
int WriteAll(int descriptor, std::string_view bytes);
[[noreturn]] void DieOfClosedPipe();

// Shows one line on standard error, in place of the last, until something else is printed. An empty
// one erases it. Nothing is shown unless this is the foreground job of a screen.
void ShowStatus(const std::string& line);
// For good, since another program may now be showing our output on the same screen.
void StopShowingStatus();

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_CLI_CONSOLE_H_
