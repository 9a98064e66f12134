#include "tools/cli/inputs.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "tools/cli/commands.h"
#include "tools/diagnose/diagnose.h"
#include "tools/symbols/native_names.h"
#include "trace_format/layout.h"
#include "trace_format/reader.h"

namespace vramtrace {

std::vector<std::string> ListTraces(const std::filesystem::path& folder, std::string_view prefix) {
  std::vector<std::string> paths;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(prefix) && name.ends_with(kTraceExtension)) paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

std::vector<Diagnosis> DiagnoseAll(const std::vector<std::string>& paths) {
  std::vector<Diagnosis> processes;
  for (const std::string& path : paths) {
    if (const auto trace = TraceReader::Open(path); trace.ok()) {
      for (const proto::Symbol& symbol : LookUpNativeNames((*trace)->catalog(), false)) {
        (*trace)->AddSymbol(symbol);
      }
      processes.push_back(Diagnose(**trace));
    } else {
      Say(absl::StrCat(path, ": ", trace.status().message()));
    }
  }
  ConcludeJob(processes);
  return processes;
}

}  // namespace vramtrace
