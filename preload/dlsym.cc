// The hook of dlsym, by which every CUDA runtime reaches the driver, and the hook that sees
// unloads.
#include <dlfcn.h>

#include <atomic>

#include "preload/core/modules.h"
#include "preload/hooks/interposers.h"
#include "preload/pools/discovery.h"
#include "preload/pools/pjrt.h"

namespace vramtrace::preload {

// Returned in two registers.
struct DlsymAnswer {
  void* symbol;
  Dlsym forward_to;  // If set, this function answers instead.
};

namespace {

// The C library's, or another interposer's: GPU limiters hook dlsym too.
Dlsym NextDlsym() {
  static constinit std::atomic<Dlsym> next = nullptr;
  if (next.load() == nullptr) next = reinterpret_cast<Dlsym>(LibcDlsym()(RTLD_NEXT, "dlsym"));
  return next;
}

// Not strncmp, which sanitizers intercept.
bool StartsWith(const char* name, const char* prefix) {
  for (; *prefix != '\0'; ++prefix, ++name) {
    if (*name != *prefix) return false;
  }
  return true;
}

// If so, the thread holds the GIL. ctypes might ask for such a name without it.
bool IsCalledByInterpreter(const void* caller) noexcept {
  return AreInOneModule(caller, GlobalSymbol("Py_GetVersion"));
}

}  // namespace

extern "C" [[gnu::used]] DlsymAnswer VramtraceAnswerDlsym(void* handle, const char* name,
                                                          const void* caller) {
  const Dlsym next = NextDlsym();
  // RTLD_NEXT comes from an interposer, which either precedes our export or was called by it.
  if (handle == RTLD_NEXT || name == nullptr) return {nullptr, next};
  if (StartsWith(name, "PyInit_") && IsCalledByInterpreter(caller)) DiscoverPoolsOnImport();
  if (handle != RTLD_DEFAULT && StartsWith(name, pjrt::kEntryPoint)) {
    return {pjrt::WrapEntryPoint(next(handle, name)), nullptr};
  }
  if (!IsHookedSymbol(name)) return {nullptr, next};

  DiscoverPools();
  void* symbol = next(handle, name);
  if (!IsOurs(symbol)) return {WrapSymbol(name, symbol), nullptr};
  // Our export must not make a program believe that CUDA is loaded. This lookup sets dlerror.
  const bool is_global = symbol == GlobalSymbol(name);
  if (is_global && VisibleDefinition(name, caller) == nullptr)
    symbol = LibcDlsym()(RTLD_NEXT, name);
  return {symbol, nullptr};
}

// Another library may take the addresses of one that goes.
extern "C" [[gnu::visibility("default")]] int dlclose(void* handle) noexcept {
  static constinit std::atomic<void*> next = nullptr;
  if (next == nullptr) next = LibcDlsym()(RTLD_NEXT, "dlclose");
  const int result = reinterpret_cast<int (*)(void*)>(next.load())(handle);
  NoteUnload();
  return result;
}

}  // namespace vramtrace::preload

#include "preload/core/x86_64_dlsym.inc"
