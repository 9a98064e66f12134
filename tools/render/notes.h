#ifndef VRAMTRACE_TOOLS_RENDER_NOTES_H_
#define VRAMTRACE_TOOLS_RENDER_NOTES_H_

#include <string>
#include <vector>

#include "tools/model/diagnosis.h"

namespace vramtrace {

// One sentence for each thing that the input does not show, or that the answer assumes.
std::vector<std::string> Notes(const Diagnosis& diagnosis);
// Only those that take no pass over the trace.
std::vector<std::string> CoverageNotes(const ProcessInfo& info);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_RENDER_NOTES_H_
