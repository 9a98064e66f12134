#ifndef VRAMTRACE_TOOLS_RENDER_ADVICE_TEXT_H_
#define VRAMTRACE_TOOLS_RENDER_ADVICE_TEXT_H_

#include <string>
#include <vector>

#include "tools/model/diagnosis.h"

// What the memory is, how it behaves from step to step, and what to do about it.
namespace vramtrace {

// "activations 3 GiB, parameters 1 GiB", largest first. Empty if most of it is unknown.
std::string DescribeComposition(const CategoryTotals& categories);

std::vector<std::string> LeakLines(const Leak& leak);
// Spikes, garbage, and blocks that wait on a stream.
std::vector<std::string> RemarkLines(const Diagnosis& diagnosis);
std::vector<std::string> FixLines(const Diagnosis& diagnosis);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_RENDER_ADVICE_TEXT_H_
