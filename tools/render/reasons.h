#ifndef VRAMTRACE_TOOLS_RENDER_REASONS_H_
#define VRAMTRACE_TOOLS_RENDER_REASONS_H_

#include <string>

#include "tools/model/call_site.h"
#include "tools/model/diagnosis.h"
#include "tools/model/failure.h"
#include "tools/model/trends.h"
#include "tools/render/lines.h"

namespace vramtrace {

// The sentences that give the figures behind each cause of a failure, whatever the input.
Lines ReasonLines(const Diagnosis& diagnosis, const Failure& failure);

// "activations 3 GiB, parameters 1 GiB", largest first. Empty if most of it is unknown.
std::string FormatCategories(const CategoryTotals& totals);

Lines LeakLines(const Leak& leak);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_RENDER_REASONS_H_
