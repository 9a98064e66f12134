#ifndef VRAMTRACE_TOOLS_ANALYSIS_CATEGORIES_H_
#define VRAMTRACE_TOOLS_ANALYSIS_CATEGORIES_H_

#include <span>
#include <vector>

#include "tools/analysis/training_stages.h"
#include "tools/model/call_site.h"

namespace vramtrace {

// What each of the blocks that are live at one moment is. `doing` is the stack of that moment.
std::vector<Category> Categorize(std::span<const Event* const> blocks, StackId doing,
                                 StageClassifier& stages);

CategoryTotals TotalsByCategory(std::span<const Event* const> blocks,
                                std::span<const Category> categories);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ANALYSIS_CATEGORIES_H_
