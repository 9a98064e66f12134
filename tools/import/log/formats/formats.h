#ifndef VRAMTRACE_TOOLS_IMPORT_LOG_FORMATS_FORMATS_H_
#define VRAMTRACE_TOOLS_IMPORT_LOG_FORMATS_FORMATS_H_

#include <array>
#include <cstddef>

#include "tools/import/log/process_parser.h"
#include "tools/import/log/rule.h"

// A format is a file in this folder. It defines AllRules() in a namespace of the file's name.
namespace vramtrace::logs {

// More than this in one list is no list of a GPU's processes.
inline constexpr size_t kMaxListedProcesses = 64;

// For a message that says only that an allocation failed.
template <const LogSource& source, bool on_host = false>
void ReadSizeless(const Match& match, ProcessParser& parser) {
  parser.Restate(source, match, on_host);
}

// For text that shows which program runs the framework.
template <const LogSource& program>
void ReadProgram(const Match& /*match*/, ProcessParser& parser) {
  parser.facts().program = &program;
}

template <Vendor vendor>
void ReadVendor(const Match& /*match*/, ProcessParser& parser) {
  parser.facts().vendor = vendor;
}

template <const LogSource& source>
void ReadFallback(const Match& match, ProcessParser& parser) {
  parser.Absorb(source, match);
}

// For an error that a full device is one cause of.
inline void ReadSuspect(const Match& match, ProcessParser& parser) {
  parser.aggregator().Add({OtherError::Kind::kMayHideOom, match.Quote(), parser.user_line});
}

}  // namespace vramtrace::logs

#endif  // VRAMTRACE_TOOLS_IMPORT_LOG_FORMATS_FORMATS_H_
