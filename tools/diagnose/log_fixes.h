#ifndef VRAMTRACE_TOOLS_DIAGNOSE_LOG_FIXES_H_
#define VRAMTRACE_TOOLS_DIAGNOSE_LOG_FIXES_H_

#include <vector>

#include "tools/model/diagnosis.h"

namespace vramtrace {

// What to try for the causes that a log shows, in the terms of the program that printed it.
std::vector<Fix> FixesForLog(const Diagnosis& diagnosis, const logs::LogFacts& log);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_DIAGNOSE_LOG_FIXES_H_
