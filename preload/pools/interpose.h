#ifndef VRAMTRACE_PRELOAD_POOLS_INTERPOSE_H_
#define VRAMTRACE_PRELOAD_POOLS_INTERPOSE_H_

#include <atomic>

#include "preload/core/modules.h"

// Declares `name` as the export `symbol`, and Original##name() as the way to the framework's own.
// Python loads frameworks with local scope, so RTLD_NEXT would not find that.
#define VRAMTRACE_INTERPOSE(Result, name, parameters, symbol)               \
  [[gnu::visibility("default")]] Result name parameters __asm__(symbol);    \
  static auto Original##name(const void* caller) {                          \
    static constinit std::atomic<void*> original = nullptr;                 \
    if (original == nullptr) original = NextDefinition(symbol, caller);     \
    return reinterpret_cast<decltype(&name)>(original.load()); /* NOLINT */ \
  }

#endif  // VRAMTRACE_PRELOAD_POOLS_INTERPOSE_H_
