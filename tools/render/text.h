#ifndef VRAMTRACE_TOOLS_RENDER_TEXT_H_
#define VRAMTRACE_TOOLS_RENDER_TEXT_H_

#include <span>
#include <string>
#include <vector>

#include "tools/model/diagnosis.h"

// Both take a job's processes, the most relevant first. There must be at least one.
namespace vramtrace {

// The whole answer, on one screen.
std::string RenderText(std::span<const Diagnosis> processes);

// One line with the peak, and one for each caveat.
std::string RenderBrief(std::span<const Diagnosis> processes);

// The verdict and, for a job of several ranks, how the others compare.
std::vector<std::string> OpeningLines(const Diagnosis& lead);

// What has just gone wrong in one process of a running job.
std::string RenderLiveReport(const Diagnosis& process);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_RENDER_TEXT_H_
