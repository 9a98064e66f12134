#ifndef VRAMTRACE_CUPTI_SESSION_H_
#define VRAMTRACE_CUPTI_SESSION_H_

// CUPTI's activity records show what the hooks cannot: callers that escape the preload, and the
// static memory of modules.
//
// Once started, CUPTI cannot be given back whole: TensorFlow's profiler then turns itself off. So
// it starts only on request, or when the hooks have missed memory. A process has one set of
// activity callbacks, which we hold only until the job wants CUPTI. It is never finalised: starting
// it again crashes jobs that use CUDA graphs.
//
// Call all of these but NoteEscape outside the recorder's lock.
namespace vramtrace::preload::cupti {

// Tries once, and only after cuInit has succeeded. The trace says why if it does not start.
void StartIfAskedFor() noexcept;

// Memory has escaped the hooks. Unless it is forbidden, CUPTI starts once no lock is held.
void NoteEscape() noexcept;

// Brings the records so far into the trace. Those not yet flushed die with the process.
void Flush() noexcept;

// Disables our records, takes back every buffer, and never attaches again.
void YieldToJob() noexcept;

}  // namespace vramtrace::preload::cupti

#endif  // VRAMTRACE_CUPTI_SESSION_H_
