#ifndef VRAMTRACE_TOOLS_CLI_INPUTS_H_
#define VRAMTRACE_TOOLS_CLI_INPUTS_H_

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "tools/diagnose/diagnosis.h"

namespace vramtrace {

// The traces in `folder` whose names start with `prefix`, in order of name.
std::vector<std::string> ListTraces(const std::filesystem::path& folder,
                                    std::string_view prefix = {});

// The most relevant process first. A file that cannot be read is reported and left out.
std::vector<Diagnosis> DiagnoseAll(const std::vector<std::string>& paths);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_CLI_INPUTS_H_
