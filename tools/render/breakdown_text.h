#ifndef VRAMTRACE_TOOLS_RENDER_BREAKDOWN_TEXT_H_
#define VRAMTRACE_TOOLS_RENDER_BREAKDOWN_TEXT_H_

#include <cstddef>
#include <span>
#include <string>

#include "tools/analysis/breakdown.h"
#include "tools/analysis/comparison.h"

namespace vramtrace {

// `moment` is as the user would name it: "the peak".
std::string RenderText(const Breakdown& breakdown, const std::string& moment, size_t rows);
std::string RenderJson(const Breakdown& breakdown);

struct Comparison {
  const Diagnosis& before;
  const Diagnosis& after;
  std::span<const Change> changes;
};
std::string RenderText(const Comparison& comparison, size_t rows);
std::string RenderJson(const Comparison& comparison);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_RENDER_BREAKDOWN_TEXT_H_
