// Puts the table's handlers on every interposer by which a program can reach a CUDA entry point.
#include "preload/hooks/interposers.h"

#include <cudaTypedefs.h>
#include <cupti_activity.h>
#include <driver_types.h>

#include <array>
#include <atomic>
#include <climits>
#include <cstddef>
#include <new>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "preload/core/call.h"
#include "preload/core/modules.h"
#include "preload/core/services.h"
#include "preload/core/settings.h"
#include "preload/hooks/arrays.h"
#include "preload/hooks/contexts.h"
#include "preload/hooks/driver_layer.h"
#include "preload/hooks/graph_memory.h"
#include "preload/hooks/plain_memory.h"
#include "preload/hooks/queries.h"
#include "preload/hooks/stream_ordered.h"
#include "preload/hooks/table.h"
#include "preload/hooks/virtual_memory.h"
#include "trace_format/hash.h"

namespace vramtrace::preload {
namespace {

using EntryPointByVersion = cudaError_t (*)(const char*, void**, unsigned, Flags, void*);
using EntryPoint = cudaError_t (*)(const char*, void**, Flags, void*);

struct Row {
  const char* symbol;
  const char* api;
  int since;
  bool per_thread_stream;
  void* (*wrap)(void*);
  void (*prepare)(const void* caller);
};

const Row* FindApi(const char* name, int version, Flags flags);
void* WrapWith(const Row* row, void* real);

// The runtime's resolvers number their flags as the driver's do.
Flags Effective(const Call& call, Flags flags) {
  const bool by_default = flags == CU_GET_PROC_ADDRESS_DEFAULT && call.per_thread_stream;
  return by_default ? Flags{CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM} : flags;
}

template <typename Real, typename Version, typename... Status>
auto OnResolve(const Call& call, Real real, const char* name, void** function, Version version,
               Flags flags, Status... status) {
  const auto result = real(name, function, version, flags, status...);
  if (result != 0 || name == nullptr || function == nullptr) return result;
  const Row* row = FindApi(name, static_cast<int>(version), Effective(call, flags));
  // A CUDA newer than our headers may have given the name new parameters.
  void* known = *function;
  if (row != nullptr && static_cast<int>(version) > CUDA_VERSION) {
    real(name, &known, CUDA_VERSION, flags, status...);
  }
  if (known == *function) *function = WrapWith(row, *function);
  return result;
}

// The version is the runtime's own, which we do not know. A name whose meaning depends on it is
// left to the driver's resolver, which the runtime asks.
template <typename Real>
auto OnResolveLatest(const Call& call, Real real, const char* name, void** function, Flags flags,
                     void* status) {
  const auto result = real(name, function, flags, status);
  if (result != 0 || name == nullptr || function == nullptr) return result;
  const Row* row = FindApi(name, INT_MAX, Effective(call, flags));
  if (row == FindApi(name, 11040, Effective(call, flags))) *function = WrapWith(row, *function);
  return result;
}

template <typename... Arguments>
CUptiResult OnJobWantsCupti(const Call& /*call*/, CUptiResult (*real)(Arguments...),
                            Arguments... arguments) {
  services::YieldCuptiToJob();
  return real(arguments...);
}

#define VRAMTRACE_DEFINE_HOOK(Name, symbol, api, handler, nests, Pointer)                 \
  struct Name {                                                                           \
    using Function = std::remove_pointer_t<Pointer>;                                      \
    static constexpr const char* kApi = api;                                              \
    static constexpr const char* kSymbol = symbol;                                        \
    static constexpr bool kPerThreadStream = std::string_view(symbol).ends_with("_ptsz"); \
    static constexpr bool kNests = nests;                                                 \
    template <typename... Arguments>                                                      \
    static auto Handle(const void* caller, Function* real, Arguments... all) {            \
      return handler(Call{api, caller, kPerThreadStream}, real, all...);                  \
    }                                                                                     \
  };
#define VRAMTRACE_DEFINE_OUTERMOST(symbol, api, since, handler, ...) \
  VRAMTRACE_DEFINE_HOOK(Hook_##symbol, #symbol, #api, handler, false, __VA_ARGS__)
#define VRAMTRACE_DEFINE_NESTING(symbol, api, since, handler, ...) \
  VRAMTRACE_DEFINE_HOOK(Hook_##symbol, #symbol, #api, handler, true, __VA_ARGS__)
VRAMTRACE_OUTERMOST_HOOKS(VRAMTRACE_DEFINE_OUTERMOST)
VRAMTRACE_NESTING_HOOKS(VRAMTRACE_DEFINE_NESTING)

// Finding a definition takes the loader's lock, so it is done once for each library that calls.
void* DefinitionForLibraryOf(const char* symbol, const void* caller) noexcept try {
  struct Entry {
    const char* symbol;
    std::string library;
    void* definition;
    const Entry* next = nullptr;
  };
  static constinit std::atomic<const Entry*> entries = nullptr;
  std::string library = ModuleAt(caller).value_or(Module()).path;
  for (const Entry* entry = entries; entry != nullptr; entry = entry->next) {
    if (entry->symbol == symbol && entry->library == library) return entry->definition;
  }
  void* definition = NextDefinition(symbol, caller);
  if (definition == nullptr) return nullptr;
  auto* entry = new Entry{symbol, std::move(library), definition};
  while (!entries.compare_exchange_weak(entry->next, entry)) {
  }
  return definition;
} catch (const std::bad_alloc&) {
  return NextDefinition(symbol, caller);
}

// Each thread remembers its recent call sites.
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
    entry = {symbol, caller, DefinitionForLibraryOf(symbol, caller)};
  }
  return entry.definition;
}

template <typename Hook, typename Function = typename Hook::Function>
class Interposer;

template <typename Hook, typename Result, typename... Arguments>
class Interposer<Hook, Result(Arguments...)> {
 public:
  static Result CallExport(const void* caller, Arguments... arguments) {
    if (kIsDrivers && in_driver_ == nullptr) in_driver_ = DriverDefinition(Hook::kSymbol);
    void* real = in_driver_;
    if (real == nullptr) real = DefinitionFor(Hook::kSymbol, caller);
    // The runtime has the same code for this.
    if (real == nullptr) return static_cast<Result>(CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND);
    return Dispatch(caller, real, arguments...);
  }

  static void Prepare(const void* caller) {
    if (kIsDrivers) {
      if (in_driver_ == nullptr) in_driver_ = DriverDefinition(Hook::kSymbol);
    } else if (VisibleDefinition(Hook::kSymbol, caller) != nullptr) {
      DefinitionForLibraryOf(Hook::kSymbol, caller);
    }
  }

  // One name can stand for several functions (two runtimes, another interposer), and each caller
  // must reach the very one that it was given. So each gets a wrapper of its own.
  static void* Wrap(void* real) { return Wrap(real, std::make_index_sequence<kSlots>()); }

 private:
  static constexpr size_t kSlots = 8;
  // Kernels are launched from more call sites than a thread could remember.
  static constexpr bool kIsDrivers = Hook::kSymbol[2] < 'a';

  static Result Dispatch(const void* caller, void* real, Arguments... arguments) {
    auto* function = reinterpret_cast<typename Hook::Function*>(real);
    if (GetSettings().disabled) return function(arguments...);
    if constexpr (Hook::kNests) {
      return Hook::Handle(caller, function, arguments...);
    } else {
      if (CallScope::IsActive()) return function(arguments...);
      const CallScope scope;
      const Result result = Hook::Handle(caller, function, arguments...);
      if constexpr (std::is_same_v<Result, CUresult>) {
        if (result == CUDA_ERROR_OUT_OF_MEMORY)
          Succeeded(result, OriginOf({Hook::kApi, caller}), 0);
      }
      return result;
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
    static constinit std::atomic_flag is_stated;
    if (!is_stated.test_and_set()) {
      NoteGap(proto::Gap::DRIVER_CALLS, "more than eight libraries define one of CUDA's functions");
    }
    return real;
  }

  static inline constinit std::array<std::atomic<void*>, kSlots> reals_{};
  static inline constinit std::atomic<void*> in_driver_ = nullptr;
};

#define VRAMTRACE_ROW(symbol, api, since, ...) \
  Row{#symbol,                                 \
      #api,                                    \
      since,                                   \
      Hook_##symbol::kPerThreadStream,         \
      &Interposer<Hook_##symbol>::Wrap,        \
      &Interposer<Hook_##symbol>::Prepare},
constexpr std::array kRows = {VRAMTRACE_OUTERMOST_HOOKS(VRAMTRACE_ROW)
                                  VRAMTRACE_NESTING_HOOKS(VRAMTRACE_ROW)};

// Not strcmp, which sanitizers intercept.
bool Equal(const char* left, const char* right) {
  for (; *left == *right; ++left, ++right) {
    if (*left == '\0') return true;
  }
  return false;
}

const Row* FindSymbol(const char* symbol) {
  if (symbol[0] != 'c') return nullptr;
  for (const Row& row : kRows) {
    if (Equal(row.symbol, symbol)) return &row;
  }
  return nullptr;
}

void* WrapWith(const Row* row, void* real) {
  const bool leave = row == nullptr || real == nullptr || IsOurs(real) || GetSettings().disabled;
  return leave ? real : row->wrap(real);
}

const Row* FindApi(const char* name, int version, Flags flags) {
  const bool per_thread_stream = (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) != 0;
  const Row* found = nullptr;
  for (const Row& row : kRows) {
    if (version < row.since || !Equal(row.api, name)) continue;
    if (row.per_thread_stream == per_thread_stream) return &row;
    if (found == nullptr) found = &row;
  }
  return found;
}

}  // namespace

bool IsHookedSymbol(const char* symbol) { return FindSymbol(symbol) != nullptr; }

void* WrapSymbol(const char* symbol, void* real) { return WrapWith(FindSymbol(symbol), real); }

void PrepareInterposersFor(const void* caller) noexcept {
  for (const Row& row : kRows) {
    if (!std::string_view(row.symbol).starts_with("cupti")) row.prepare(caller);
  }
}

// The assembler label gives the exported name without clashing with CUDA's own prototype. Only a
// friend can be defined as a plain function whose parameters come from a template.
#define VRAMTRACE_EXPORT(symbol, ...)                                                          \
  [[gnu::visibility("default")]] Hook_##symbol::Function Export_##symbol __asm__(#symbol);     \
  template <typename Function>                                                                 \
  struct Define_##symbol;                                                                      \
  template <typename Result, typename... Arguments>                                            \
  struct Define_##symbol<Result(Arguments...)> {                                               \
    [[gnu::used]] friend Result Export_##symbol(Arguments... arguments) {                      \
      return Interposer<Hook_##symbol>::CallExport(__builtin_return_address(0), arguments...); \
    }                                                                                          \
  };                                                                                           \
  template struct Define_##symbol<Hook_##symbol::Function>;                                    \
  [[gnu::used]] constexpr auto* kExport_##symbol = &Export_##symbol;
VRAMTRACE_OUTERMOST_HOOKS(VRAMTRACE_EXPORT)
VRAMTRACE_NESTING_HOOKS(VRAMTRACE_EXPORT)

}  // namespace vramtrace::preload
