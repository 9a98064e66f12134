#include "preload/pools/torch_binary.h"

#include <algorithm>
#include <cstdlib>
#include <span>
#include <string_view>
#include <utility>

#include "preload/core/load_unaligned.h"
#include "preload/core/read_file.h"
#include "preload/pools/hidden_symbols.h"
#include "preload/pools/patch.h"

namespace vramtrace::preload::torch {
namespace {

static_assert(offsetof(TraceEntry, address) == 8 && offsetof(TraceEntry, stream) == 32 &&
              offsetof(TraceEntry, size) == 40 && offsetof(TraceEntry, pool_id) == 48);

// The class's mangled name, without the N...E around it.
constexpr std::string_view kClass =
    "3c104cuda20CUDACachingAllocator6Native22NativeCachingAllocator";

std::string Mangled(std::string_view before, std::string_view after) {
  return std::string(before).append(kClass).append(after);
}

// From the line `__version__ = '2.11.0+cu130'` in the package above the library.
std::string ReadVersion(const std::string& library) {
  const std::string text = ReadFile(library.substr(0, library.rfind('/')) + "/../version.py", 4096);
  constexpr std::string_view kAssignment = "__version__ = '";
  const size_t at = text.find(kAssignment);
  if (at == std::string::npos) return {};
  const size_t start = at + kAssignment.size();
  return text.substr(start, text.find('\'', start) - start);
}

}  // namespace

Binary::Binary(Module module) : module_(std::move(module)), version_(ReadVersion(module_.path)) {
  if (void* pointer =
          SymbolIn(module_.path.c_str(), "_ZN3c104cuda20CUDACachingAllocator9allocatorE")) {
    allocator_ = LoadUnaligned<void*>(pointer, 0);
  }
}

bool Binary::has_pool_ids() const {
  char* rest = nullptr;
  const long major = std::strtol(version_.c_str(), &rest, 10);
  const long minor = *rest == '.' ? std::strtol(rest + 1, nullptr, 10) : 0;
  return std::pair(major, minor) >= std::pair(2L, 8L);
}

bool Binary::UsesCachingAllocator() const {
  if (allocator_ == nullptr) return false;
  // Type information comes just before a vtable's methods, and survives stripping.
  const auto* type = LoadUnaligned<const void*>(LoadUnaligned<const void*>(allocator_, 0), -8);
  return type != nullptr && LoadUnaligned<const char*>(type, 8) == Mangled("N", "E");
}

bool Binary::Intercept(const Methods& replacements) {
  const HiddenSymbols symbols(module_);
  const HiddenSymbols::Symbol vtable = symbols.Find(Mangled("_ZTVN", "E"));
  const std::span slots(static_cast<void**>(vtable.address), vtable.size / sizeof(void*));
  constexpr size_t kFirstMethod = 2;
  if (slots.size() <= kFirstMethod ||
      LoadUnaligned<void**>(allocator_, 0) != &slots[kFirstMethod]) {
    return false;
  }
  const auto slot_of = [&](std::string_view method) -> void** {
    void* address = symbols.Find(Mangled("_ZN", method)).address;
    const auto slot = std::ranges::find(slots.subspan(kFirstMethod), address);
    return address == nullptr || slot == slots.end() ? nullptr : &*slot;
  };
  void** init_slot = slot_of("4initEi");
  void** fraction_slot = slot_of("17setMemoryFractionEda");
  void** allocate_slot = slot_of("8allocateEm");
  // A prefix, since the argument's namespace varies by release.
  void** attach_slot = slot_of("27attachAllocatorTraceTrackerESt8function");
  if (init_slot == nullptr || fraction_slot == nullptr || allocate_slot == nullptr ||
      attach_slot == nullptr) {
    return false;
  }

  attach_ = reinterpret_cast<Attach>(*attach_slot);
  const auto replace = [this]<typename Method>(void*& slot, Method& original, Method replacement) {
    original = reinterpret_cast<Method>(slot);
    return Overwrite(module_, slot, reinterpret_cast<void*>(replacement));
  };
  if (void** empty_slot = slot_of("10emptyCacheE")) {
    replace(*empty_slot, originals_.empty_cache, replacements.empty_cache);
  }
  if (void** slot = slot_of("9raw_allocEm")) {
    replace(*slot, originals_.raw_allocate, replacements.raw_allocate);
  }
  if (void** slot = slot_of("21raw_alloc_with_streamEmP11CUstream_st")) {
    replace(*slot, originals_.raw_allocate_on_stream, replacements.raw_allocate_on_stream);
  }
  return replace(*allocate_slot, originals_.allocate, replacements.allocate) &&
         replace(*fraction_slot, originals_.set_fraction, replacements.set_fraction) &&
         replace(*init_slot, originals_.init, replacements.init);
}

void Binary::AttachTracker(void (*tracker)(const TraceEntry&)) const {
  attach_(allocator_, tracker);
}

}  // namespace vramtrace::preload::torch
