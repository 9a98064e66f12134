#ifndef VRAMTRACE_TOOLS_RENDER_ENDING_TEXT_H_
#define VRAMTRACE_TOOLS_RENDER_ENDING_TEXT_H_

#include <string>
#include <vector>

#include "tools/model/diagnosis.h"

namespace vramtrace {

// "train.py (rank 2, pid 4182 on node7)".
std::string FormatProcess(const Diagnosis& diagnosis);
// "exited with status 1".
std::string HowItEnded(const Diagnosis& diagnosis);

// The verdict on a process that the OOM killer ended.
std::vector<std::string> HostOomLines(const Diagnosis& diagnosis, const proto::HostOom& kill);
// For a process that died with no request refused.
std::string NotTheGpuLine(const Diagnosis& diagnosis);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_RENDER_ENDING_TEXT_H_
