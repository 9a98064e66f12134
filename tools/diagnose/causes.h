#ifndef VRAMTRACE_TOOLS_DIAGNOSE_CAUSES_H_
#define VRAMTRACE_TOOLS_DIAGNOSE_CAUSES_H_

#include <cstdint>
#include <vector>

#include "tools/model/diagnosis.h"

namespace vramtrace {

// How evidence that comes from a log differs from a trace's.
struct Partial {
  bool lacks_request = false;  // The request had a size, which is not shown.
  bool lacks_pool = false;     // How much was live and cached is not shown.
  bool blames_cap = false;     // The allocator said that its own cap refused the request.
  double live_share = 0;       // Of the pool, where only a picture shows it.
};

// The one rule set that names causes. Never empty; the one that would help the user most is first.
std::vector<Cause> ClassifyOom(const FailureState& state, const Partial& partial = {});

// Whether, on a device of unknown size, the request is more than the pool and the free bytes
// together. That is either an oversized request or memory held elsewhere.
bool ExceedsAllThatIsKnown(const FailureState& state);

// The most that a context takes by itself on a device of this size.
uint64_t LargestContext(uint64_t total);

// The sample whose neighbours mattered: that at the failure, or that at the pool's start.
const DeviceUsage& DecisiveUsage(const FailureState& state);

// Whether a configured cap refused the request although the device had room for it.
bool LimitBinds(const FailureState& state);

// The device's free bytes, less what the driver has shown that it will not hand out.
uint64_t UsableFree(const FailureState& state);

// How many more bytes whoever refused the request could have taken from the device.
uint64_t Headroom(const FailureState& state);

// Whether what the driver added to requests is a noticeable share of the device.
bool DriverRoundingMatters(const FailureState& state);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_DIAGNOSE_CAUSES_H_
