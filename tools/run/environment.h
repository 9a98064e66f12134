#ifndef VRAMTRACE_TOOLS_RUN_ENVIRONMENT_H_
#define VRAMTRACE_TOOLS_RUN_ENVIRONMENT_H_

#include <filesystem>
#include <string>

namespace vramtrace {

// Sets this process's environment so that its children are recorded into `folder`.
void PrepareToRecord(const std::filesystem::path& folder, const std::string& file_prefix);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_RUN_ENVIRONMENT_H_
