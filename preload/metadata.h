#ifndef VRAMTRACE_PRELOAD_METADATA_H_
#define VRAMTRACE_PRELOAD_METADATA_H_

#include <string>

#include "trace_format/write/records.h"

namespace vramtrace::preload {

// Does the loading and the lookups that recording needs: the driver's functions, NVML, the Python
// interpreter and, if it was asked for, CUPTI. An adapter calls it before its pool first takes a
// lock.
void LoadDependencies() noexcept;

// Describes the interpreter, the driver and `device` in the trace, once each.
// Call it before recording anything slow enough to involve the driver, outside the recorder's lock.
void WriteDeviceMetadata(int device) noexcept;

// For what is learnt when a library loads, which alone is no reason for a trace: it is stated if
// and when there is one. `name` and `reason` are constants.
void NoteComponent(const char* name, std::string version) noexcept;
void NoteGap(proto::Gap::What what, const char* reason) noexcept;

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_METADATA_H_
