#ifndef VRAMTRACE_PRELOAD_CORE_UNWINDER_H_
#define VRAMTRACE_PRELOAD_CORE_UNWINDER_H_

#include <unwind.h>

namespace vramtrace::preload {

// Call this before a framework's exception may pass through a frame of ours that has a destructor.
// Our copy of the unwinder can take part only once it has run, which fills in its table of
// registers.
inline void PrimeUnwinder() {
  _Unwind_Backtrace([](_Unwind_Context*, void*) { return _URC_END_OF_STACK; }, nullptr);
}

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_CORE_UNWINDER_H_
