#ifndef VRAMTRACE_TOOLS_SYMBOLS_NATIVE_NAMES_H_
#define VRAMTRACE_TOOLS_SYMBOLS_NATIVE_NAMES_H_

#include <vector>

#include "trace_format/read/catalog.h"

namespace vramtrace {

// Looks up, in the modules on this machine, each native frame that has not been yet. A module
// counts only if its build id is the recorded one; one without any, only if `just_ran`. Every frame
// of such a module gets a symbol, which is empty where nothing is known.
std::vector<proto::Symbol> LookUpNativeNames(const Catalog& catalog, bool just_ran);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_SYMBOLS_NATIVE_NAMES_H_
