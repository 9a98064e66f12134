// Puts the table's handlers on every route by which a program can reach a CUDA entry point.
#include "preload/hooks/routes.h"

#include <cuda.h>
#include <driver_types.h>

#include <array>
#include <atomic>
#include <climits>
#include <cstddef>
#include <utility>

#include "preload/hooks/call.h"
#include "preload/hooks/plain_memory.h"
#include "preload/hooks/table.h"
#include "preload/hooks/virtual_memory.h"
#include "preload/modules.h"
#include "preload/settings.h"
#include "trace_format/hash.h"

// The table names each of these, so cuda.h must not rename them.
#undef cuGetProcAddress
#undef cuMemAlloc
#undef cuMemFree

namespace vramtrace::preload {
namespace {

void* WrapResolved(const char* name, int version, void* real);

template <typename Real, typename Version, typename... Rest>
auto OnResolve(const Call& /*call*/, Real real, const char* name, void** function, Version version,
               Rest... rest) {
  const auto result = real(name, function, version, rest...);
  if (result == 0 && name != nullptr && function != nullptr) {
    *function = WrapResolved(name, static_cast<int>(version), *function);
  }
  return result;
}

// The version is the runtime's own, which is at least 11.3.
template <typename Real>
auto OnResolveLatest(const Call& call, Real real, const char* name, void** function, Flags flags,
                     void* status) {
  const auto ignoring_version = [&](const char* /*name*/, void** /*function*/, int /*version*/) {
    return real(name, function, flags, status);
  };
  return OnResolve(call, ignoring_version, name, function, INT_MAX);
}

#define VRAMTRACE_DEFINE_HOOK(symbol, api, handler, nests, Result, parameters)   \
  struct Hook_##symbol {                                                         \
    using Function = Result parameters;                                          \
    static constexpr const char* kSymbol = #symbol;                              \
    static constexpr bool kNests = nests;                                        \
    template <typename... Arguments>                                             \
    static Result Handle(const void* caller, Function* real, Arguments... all) { \
      return handler(Call{#api, caller}, real, all...);                          \
    }                                                                            \
  };
#define VRAMTRACE_DEFINE_MEMORY_HOOK(symbol, api, since, handler, Result, parameters, arguments) \
  VRAMTRACE_DEFINE_HOOK(symbol, api, handler, false, Result, parameters)
#define VRAMTRACE_DEFINE_RESOLVER_HOOK(symbol, api, since, handler, Result, parameters, arguments) \
  VRAMTRACE_DEFINE_HOOK(symbol, api, handler, true, Result, parameters)
VRAMTRACE_MEMORY_HOOKS(VRAMTRACE_DEFINE_MEMORY_HOOK)
VRAMTRACE_RESOLVER_HOOKS(VRAMTRACE_DEFINE_RESOLVER_HOOK)

// Finding a definition takes the loader's lock, so each thread remembers its recent call sites.
void* DefinitionFor(const char* symbol, const void* caller) {
  struct Entry {
    const char* symbol;
    const void* caller;
    void* definition;
  };
  static constinit thread_local std::array<Entry, 16> recent{};
  const size_t hash =
      WordHash()({reinterpret_cast<uintptr_t>(symbol), reinterpret_cast<uintptr_t>(caller)});
  Entry& entry = recent[hash % recent.size()];
  if (entry.symbol != symbol || entry.caller != caller || entry.definition == nullptr) {
    entry = {symbol, caller, NextDefinition(symbol, caller)};
  }
  return entry.definition;
}

template <typename Hook, typename Function = typename Hook::Function>
class Route;

template <typename Hook, typename Result, typename... Arguments>
class Route<Hook, Result(Arguments...)> {
 public:
  static Result CallExport(const void* caller, Arguments... arguments) {
    void* real = DefinitionFor(Hook::kSymbol, caller);
    // The runtime has the same code for this.
    if (real == nullptr) return static_cast<Result>(CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND);
    return Dispatch(caller, real, arguments...);
  }

  // One name can stand for several functions (two runtimes, another interposer), and each caller
  // must reach the very one that it was given. So each gets a wrapper of its own.
  static void* Wrap(void* real) { return Wrap(real, std::make_index_sequence<kSlots>()); }

 private:
  static constexpr size_t kSlots = 8;

  static Result Dispatch(const void* caller, void* real, Arguments... arguments) {
    auto* function = reinterpret_cast<typename Hook::Function*>(real);
    if (GetSettings().disabled) return function(arguments...);
    if constexpr (Hook::kNests) {
      return Hook::Handle(caller, function, arguments...);
    } else {
      if (CallScope::IsActive()) return function(arguments...);
      const CallScope scope;
      return Hook::Handle(caller, function, arguments...);
    }
  }

  template <size_t kSlot>
  static Result Wrapper(Arguments... arguments) {
    return Dispatch(__builtin_return_address(0), reals_[kSlot], arguments...);
  }

  template <size_t... kSlot>
  static void* Wrap(void* real, std::index_sequence<kSlot...> /*slots*/) {
    constexpr std::array kWrappers = {&Wrapper<kSlot>...};
    for (size_t slot = 0; slot < kSlots; ++slot) {
      void* held = nullptr;
      if (reals_[slot].compare_exchange_strong(held, real) || held == real) {
        return reinterpret_cast<void*>(kWrappers[slot]);
      }
    }
    return real;
  }

  static inline constinit std::array<std::atomic<void*>, kSlots> reals_{};
};

struct Row {
  const char* symbol;
  const char* api;
  int since;
  void* (*wrap)(void*);
};

#define VRAMTRACE_ROW(symbol, api, since, handler, Result, parameters, arguments) \
  Row{#symbol, #api, since, &Route<Hook_##symbol>::Wrap},
constexpr std::array kRows = {VRAMTRACE_MEMORY_HOOKS(VRAMTRACE_ROW)
                                  VRAMTRACE_RESOLVER_HOOKS(VRAMTRACE_ROW)};

// Not strcmp, which sanitizers intercept.
bool Equal(const char* left, const char* right) {
  for (; *left == *right; ++left, ++right) {
    if (*left == '\0') return true;
  }
  return false;
}

const Row* FindSymbol(const char* symbol) {
  for (const Row& row : kRows) {
    if (Equal(row.symbol, symbol)) return &row;
  }
  return nullptr;
}

void* WrapWith(const Row* row, void* real) {
  const bool leave = row == nullptr || real == nullptr || IsOurs(real) || GetSettings().disabled;
  return leave ? real : row->wrap(real);
}

void* WrapResolved(const char* name, int version, void* real) {
  for (const Row& row : kRows) {
    if (version >= row.since && Equal(row.api, name)) return WrapWith(&row, real);
  }
  return real;
}

}  // namespace

bool IsHookedSymbol(const char* symbol) { return FindSymbol(symbol) != nullptr; }

void* WrapSymbol(const char* symbol, void* real) { return WrapWith(FindSymbol(symbol), real); }

// The assembler label gives the exported name without clashing with CUDA's own prototype.
#define VRAMTRACE_UNPARENTHESIZE(...) __VA_ARGS__
#define VRAMTRACE_EXPORT(symbol, api, since, handler, Result, parameters, arguments) \
  [[gnu::visibility("default")]] Result Export_##symbol parameters __asm__(#symbol); \
  Result Export_##symbol parameters {                                                \
    return Route<Hook_##symbol>::CallExport(__builtin_return_address(0),             \
                                            VRAMTRACE_UNPARENTHESIZE arguments);     \
  }
VRAMTRACE_MEMORY_HOOKS(VRAMTRACE_EXPORT)
VRAMTRACE_RESOLVER_HOOKS(VRAMTRACE_EXPORT)

}  // namespace vramtrace::preload
