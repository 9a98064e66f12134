#ifndef VRAMTRACE_TOOLS_BASE_SCRATCH_FOLDER_H_
#define VRAMTRACE_TOOLS_BASE_SCRATCH_FOLDER_H_

#include <cstdlib>
#include <filesystem>
#include <string>
#include <system_error>

#include "tools/base/descriptor.h"

namespace vramtrace {

// A new, private folder in the temporary one. It goes, with all that is in it, when this does.
class ScratchFolder {
 public:
  ScratchFolder() {
    std::string path = std::filesystem::temp_directory_path() / "vramtrace-XXXXXX";
    Checked(mkdtemp(path.data()) == nullptr ? -1 : 0, path);
    path_ = path;
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_BASE_SCRATCH_FOLDER_H_
