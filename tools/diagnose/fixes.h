#ifndef VRAMTRACE_TOOLS_DIAGNOSE_FIXES_H_
#define VRAMTRACE_TOOLS_DIAGNOSE_FIXES_H_

#include "tools/diagnose/candidate_fixes.h"
#include "tools/model/diagnosis.h"

namespace vramtrace {

// Adds the fixes that follow from each cause, in the causes' order, whatever the input. A change
// that replay found useless is left out.
void SuggestFixes(const FixEvidence& evidence, Diagnosis& diagnosis);

// These apply to a trace and to a log alike.
Fix ToGetRoomFromOthers(const FailureState& state);
Fix ToUseAsyncAllocator(const proto::Process& process, proto::Framework framework);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_DIAGNOSE_FIXES_H_
