#ifndef VRAMTRACE_TOOLS_RUN_NOTHING_RECORDED_H_
#define VRAMTRACE_TOOLS_RUN_NOTHING_RECORDED_H_

#include <set>
#include <span>
#include <string>

namespace vramtrace {

// Why `run` found no trace of this command, and what to do instead. `errors` are the errnos with
// which its processes said that they could not record in `folder`.
std::string WhyNothingWasRecorded(std::span<char*> command, const std::string& folder,
                                  const std::set<int>& errors);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_RUN_NOTHING_RECORDED_H_
