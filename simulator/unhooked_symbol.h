#ifndef VRAMTRACE_SIMULATOR_UNHOOKED_SYMBOL_H_
#define VRAMTRACE_SIMULATOR_UNHOOKED_SYMBOL_H_

#include <dlfcn.h>

namespace fake_gpu {

// The C library's own dlsym, so that no interposer sees the lookup or replaces its answer.
inline void* UnhookedSymbol(void* library, const char* name) {
  static auto* const lookup =
      reinterpret_cast<void* (*)(void*, const char*)>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"));
  void* symbol = lookup(library, name);
  if (symbol == nullptr) dlerror();  // The program must not find our failure as its own.
  return symbol;
}

}  // namespace fake_gpu

#endif  // VRAMTRACE_SIMULATOR_UNHOOKED_SYMBOL_H_
