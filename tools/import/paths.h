#ifndef VRAMTRACE_TOOLS_IMPORT_PATHS_H_
#define VRAMTRACE_TOOLS_IMPORT_PATHS_H_

#include <algorithm>
#include <string>
#include <string_view>

namespace vramtrace {

// A Python file's path in the form by which the user's code is told from a package's. It may come
// from Windows, or have lost its start when someone shortened it.
inline std::string PortablePath(std::string_view original) {
  std::string path(original);
  std::ranges::replace(path, '\\', '/');
  if (path.starts_with("torch/")) path.insert(0, "site-packages/");
  if (path.starts_with("site-packages/")) path.insert(0, ".../");
  return path;
}

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_IMPORT_PATHS_H_
