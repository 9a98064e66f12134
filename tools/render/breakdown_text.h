#ifndef VRAMTRACE_TOOLS_RENDER_BREAKDOWN_TEXT_H_
#define VRAMTRACE_TOOLS_RENDER_BREAKDOWN_TEXT_H_

#include <cstddef>
#include <span>
#include <string>

#include "tools/model/breakdown.h"
#include "tools/model/diagnosis.h"
#include "tools/render/lines.h"

namespace vramtrace {

// `moment` is as the user would name it: "the peak".
Lines RenderText(const Breakdown& breakdown, const std::string& moment, size_t rows);
std::string RenderJson(const Breakdown& breakdown);

struct Comparison {
  const Diagnosis& before;
  const Diagnosis& after;
  std::span<const Change> changes;
  Grouping grouping = Grouping::kLine;
};
Lines RenderText(const Comparison& comparison, size_t rows);
std::string RenderJson(const Comparison& comparison);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_RENDER_BREAKDOWN_TEXT_H_
