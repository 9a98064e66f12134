#ifndef VRAMTRACE_PRELOAD_POOLS_PATCH_H_
#define VRAMTRACE_PRELOAD_POOLS_PATCH_H_

#include <string_view>
#include <vector>

#include "preload/core/modules.h"

// Finds and changes the function pointers through which a loaded library makes its calls.
namespace vramtrace::preload {

// `slot` may lie in the part of `module` that the loader made read-only.
bool Overwrite(const Module& module, void*& slot, void* value);

// The first method's slot in each vtable of `module` whose class is `type` or derives from it by
// single inheritance. `type` is mangled, as in "N3tsl12BFCAllocatorE". Stripping does not hide
// these.
std::vector<void**> VtablesOf(const Module& module, std::string_view type);

struct Import {
  const char* symbol;
  void** slot;
};
// The entries of the global offset table whose symbols start with `prefix`.
std::vector<Import> ImportsOf(const Module& module, std::string_view prefix);

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_POOLS_PATCH_H_
