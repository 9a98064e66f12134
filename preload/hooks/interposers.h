#ifndef VRAMTRACE_PRELOAD_HOOKS_INTERPOSERS_H_
#define VRAMTRACE_PRELOAD_HOOKS_INTERPOSERS_H_

namespace vramtrace::preload {

// Calls nothing, so it is safe before sanitizers have started.
bool IsHookedSymbol(const char* symbol);

// The function to hand out in place of `real`, which dlsym found under `symbol`.
void* WrapSymbol(const char* symbol, void* real);

// Looks up what the hooked names mean to the library that has `caller`, which is about to call them
// under a lock of its own.
void PrepareInterposersFor(const void* caller) noexcept;

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_HOOKS_INTERPOSERS_H_
