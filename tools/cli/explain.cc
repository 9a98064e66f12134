#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>

#include "tools/cli/commands.h"
#include "tools/cli/inputs.h"
#include "tools/render/json.h"
#include "tools/render/text.h"

namespace vramtrace {

int Explain(const ExplainOptions& options) {
  std::vector<std::string> paths;
  for (const std::string& input : options.inputs) {
    std::error_code reported_on_opening;
    if (!std::filesystem::is_directory(input, reported_on_opening)) {
      paths.push_back(input);
      continue;
    }
    const std::vector<std::string> found = ListTraces(input);
    if (found.empty()) {
      Say(input + ": this folder holds no .vramtrace file");
      return kExitBadInput;
    }
    paths.insert(paths.end(), found.begin(), found.end());
  }

  const std::vector<Diagnosis> processes = DiagnoseAll(paths);
  // The trace that could not be read may be the one with the failure.
  if (processes.empty() || (processes.size() < paths.size() && !processes.front().failure)) {
    return kExitBadInput;
  }
  const std::string answer = options.json ? RenderJson(processes) : RenderText(processes);
  if (fputs(answer.c_str(), stdout) < 0 || fflush(stdout) != 0) {
    Say(std::string("cannot write the answer: ") + std::strerror(errno));
    return kExitBadInput;
  }
  return 0;
}

}  // namespace vramtrace
