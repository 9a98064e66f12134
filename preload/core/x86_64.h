#ifndef VRAMTRACE_PRELOAD_CORE_X86_64_H_
#define VRAMTRACE_PRELOAD_CORE_X86_64_H_

#include <elf.h>

#include <cstdint>

// With x86_64_dlsym.inc, all of the recorder that depends on the processor.
namespace vramtrace::preload {

#ifndef __x86_64__
#error "The recorder is written for x86-64."
#endif

inline void PauseInSpinLoop() { __builtin_ia32_pause(); }
inline uint64_t ReadCycleCounter() { return __builtin_ia32_rdtsc(); }
inline bool IsGotRelocation(uint64_t type) {
  return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT;
}

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_CORE_X86_64_H_
