#ifndef VRAMTRACE_CUPTI_MATCHING_H_
#define VRAMTRACE_CUPTI_MATCHING_H_

#include <cupti_activity.h>

#include <cstdint>

#include "preload/core/recording.h"

// Turns CUPTI's records into events, unless a hook has seen the same call.
//
// Records come late, and those of different threads out of order. So each address has a count of
// hooked calls whose records are still to come. In doubt a record is left out: that leaves memory
// unattributed, where the opposite mistake would count it twice.
namespace vramtrace::preload::cupti {

void StartMatching() noexcept;
void StopMatching() noexcept;

// Comes before the event is added.
void NoteHooked(Recording& recording, const records::Origin& origin,
                const Observation& observation);
// For an address whose memory the hooks count in another way.
void Disregard(Recording& recording, uint64_t address);

// The address of the call that allocated, or null.
const void* CallerOf(const CUpti_Activity& record);
void AddRecord(Recording& recording, const CUpti_Activity& record, StackId caller);

}  // namespace vramtrace::preload::cupti

#endif  // VRAMTRACE_CUPTI_MATCHING_H_
