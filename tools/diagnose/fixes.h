#ifndef VRAMTRACE_TOOLS_DIAGNOSE_FIXES_H_
#define VRAMTRACE_TOOLS_DIAGNOSE_FIXES_H_

#include <vector>

#include "tools/diagnose/diagnosis.h"

namespace vramtrace {

// What follows from each cause, in the causes' order. None of these is checked by replay.
std::vector<Fix> SuggestFixes(const Diagnosis& diagnosis);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_DIAGNOSE_FIXES_H_
