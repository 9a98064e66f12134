#ifndef VRAMTRACE_PRELOAD_POOLS_HIDDEN_SYMBOLS_H_
#define VRAMTRACE_PRELOAD_POOLS_HIDDEN_SYMBOLS_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "preload/core/modules.h"
#include "trace_format/write/file.h"

namespace vramtrace::preload {

// A library's full symbol table, which names functions that dlsym cannot find. It is read from the
// file on disk, and is empty unless that still has the loaded library's build id.
class HiddenSymbols {
 public:
  struct Symbol {
    void* address = nullptr;
    size_t size = 0;
  };

  explicit HiddenSymbols(const Module& module);

  // The first symbol with this prefix, apart from fragments such as `name.cold`.
  Symbol Find(std::string_view prefix) const;

 private:
  uintptr_t load_bias_;
  Mapping file_;
  std::string_view symbols_;
  std::string_view names_;
};

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_POOLS_HIDDEN_SYMBOLS_H_
