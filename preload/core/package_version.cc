#include "preload/core/package_version.h"

#include <dirent.h>

#include <memory>

#include "trace_format/write/no_cancel.h"

namespace vramtrace::preload {

// Installers leave a folder such as "cupy_cuda13x-14.3.0.dist-info".
std::string PackageVersion(const std::string& library, std::string_view package) {
  constexpr std::string_view kRoot = "-packages/";
  constexpr std::string_view kSuffix = ".dist-info";
  const size_t root = library.rfind(kRoot);
  if (root == std::string::npos) return {};
  const NoCancel no_cancel;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(
      opendir(library.substr(0, root + kRoot.size()).c_str()), closedir);
  while (const dirent* entry = folder ? readdir(folder.get()) : nullptr) {
    std::string_view name = entry->d_name;
    if (!name.starts_with(package) || !name.ends_with(kSuffix)) continue;
    name.remove_prefix(package.size());
    name.remove_suffix(kSuffix.size());
    if (name.starts_with('-') || name.starts_with("_cu")) {
      return std::string(name.substr(name.find('-') + 1));
    }
  }
  return {};
}

}  // namespace vramtrace::preload
