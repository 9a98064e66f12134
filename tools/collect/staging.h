#ifndef VRAMTRACE_TOOLS_COLLECT_STAGING_H_
#define VRAMTRACE_TOOLS_COLLECT_STAGING_H_

#include <filesystem>
#include <string>
#include <vector>

namespace vramtrace {

// Puts traces into `folder` such that they hold still for a program that copies whole files.
void Stage(const std::vector<std::string>& traces, const std::filesystem::path& folder);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_COLLECT_STAGING_H_
