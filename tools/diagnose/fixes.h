#ifndef VRAMTRACE_TOOLS_DIAGNOSE_FIXES_H_
#define VRAMTRACE_TOOLS_DIAGNOSE_FIXES_H_

#include <vector>

#include "tools/model/diagnosis.h"

namespace vramtrace {

// What follows from each cause, in the causes' order. A change that replay found useless is left
// out.
std::vector<Fix> SuggestFixes(const Diagnosis& diagnosis);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_DIAGNOSE_FIXES_H_
