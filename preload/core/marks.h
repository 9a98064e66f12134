#ifndef VRAMTRACE_PRELOAD_CORE_MARKS_H_
#define VRAMTRACE_PRELOAD_CORE_MARKS_H_

#include "preload/core/recording.h"

namespace vramtrace::preload {

// Adds the name that the job gave its phase before there was a trace to put it in, if any.
void AddEarlyMark(Recording& recording);

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_CORE_MARKS_H_
