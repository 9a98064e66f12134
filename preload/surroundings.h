#ifndef VRAMTRACE_PRELOAD_SURROUNDINGS_H_
#define VRAMTRACE_PRELOAD_SURROUNDINGS_H_

namespace vramtrace::preload {

// Finds the Python interpreter, and describes it, the driver and `device` in the trace, once each.
// Call it before recording anything slow enough to involve the driver, outside the recorder's lock.
void DescribeSurroundings(int device) noexcept;

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_SURROUNDINGS_H_
