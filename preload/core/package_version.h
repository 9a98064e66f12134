#ifndef VRAMTRACE_PRELOAD_CORE_PACKAGE_VERSION_H_
#define VRAMTRACE_PRELOAD_CORE_PACKAGE_VERSION_H_

#include <string>
#include <string_view>

namespace vramtrace::preload {

// The version of the Python distribution whose name starts with `package`, installed beside the one
// that holds `library`. Empty if there is none.
std::string PackageVersion(const std::string& library, std::string_view package);

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_CORE_PACKAGE_VERSION_H_
