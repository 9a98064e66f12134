#ifndef VRAMTRACE_TOOLS_DIAGNOSE_CAUSES_H_
#define VRAMTRACE_TOOLS_DIAGNOSE_CAUSES_H_

#include <cstdint>
#include <vector>

#include "tools/diagnose/diagnosis.h"

namespace vramtrace {

// The one rule set that names causes. Never empty; the one that would help the user most is first.
std::vector<Cause> Judge(const Evidence& evidence);

// The most that a context takes by itself on a device of this size.
uint64_t LargestContext(uint64_t total);

// The sample whose neighbours mattered: that at the failure, or that at the pool's start.
const Occupancy& CrowdingOf(const Evidence& evidence);

// Whether a configured cap refused the request although the device had room for it.
bool LimitBinds(const Evidence& evidence);

// The device's free bytes, less what the driver has shown that it will not hand out.
uint64_t UsableFree(const Evidence& evidence);

// How many more bytes whoever refused the request could have taken from the device.
uint64_t Headroom(const Evidence& evidence);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_DIAGNOSE_CAUSES_H_
